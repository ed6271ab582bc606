"""Running a typed function as a command."""

from collections.abc import Callable
from typing import Any

from jsonargparse import ArgumentParser, auto_cli

from texture_lightning.arguments import BriefErrors


class _Parser(BriefErrors, ArgumentParser):
    pass


def run_command(function: Callable[..., Any], arguments: list[str]) -> Any:
    """Call `function` with options from `arguments`, of which the first is the command's name."""
    return auto_cli(
        function,
        args=arguments[1:],
        as_positional=False,
        parser_class=_Parser,
        prog=f"texture-lightning {arguments[0]}",
    )


def checked_options(cls: type, options: dict[str, Any]) -> dict[str, Any]:
    """Return all of a class's arguments, with `options` checked as the command line would."""
    parser = _Parser()
    parser.add_class_arguments(cls, fail_untyped=False)
    return parser.parse_object(options).as_dict()


def names_in(text: str) -> list[str]:
    """Split a comma-separated option."""
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
