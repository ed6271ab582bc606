"""The parser of options, whether they come from flags, a config or Python."""

import re
from argparse import Action
from collections.abc import Sequence
from typing import Any, NoReturn

from jsonargparse import ArgumentParser, DefaultHelpFormatter

from texture_lightning.errors import InputError

_PARSER_WORKINGS = (
    "Does not validate",
    "Subtypes:",
    "Errors:",
    "Expected a <class 'NoneType'>",
    "Given value type",
    "Given value: NestedArg",
    "Given value: Namespace",
)
_LIGHTNING_DEFAULT = re.compile(r"\s*Default: (``.*?``|\d+)\.?")
_REMEDIES = {
    r"(--|')optimizer\b": "Use --model.optimizer, as in '{class_path: torch.optim.SGD}'.",
    r"(--|')lr_scheduler\b": "Use --model.scheduler, with a class_path and init_args.",
    "No module named": "Put the class's file in the working folder, or its folder on PYTHONPATH.",
    "": "Correct the option or config key; --help lists them.",
}


class _PlainHelp(DefaultHelpFormatter):
    """Shows an option's default, but not its Python type."""

    def _get_help_string(self, action: Action) -> str:
        is_switch = getattr(action, "_typehint", None) in (bool, bool | None)
        text = str(super()._get_help_string(action)).replace(", type: %(type)s", "")
        text = text.replace("type: %(type)s, ", "true or false; " if is_switch else "")
        # Lightning's docstrings give its own defaults, some of which are changed here.
        return _LIGHTNING_DEFAULT.sub("", text).replace("``", "")


class PlainWords:
    """Makes a parser's help plain, and its errors a message alone, without pages of usage."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"formatter_class": _PlainHelp})

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if not getattr(self, "exit_on_error", True):
            super().error(message, ex)  # type: ignore[misc]
        lines = (line.strip(" -") for line in message.splitlines())
        cause = " ".join(line for line in lines if not line.startswith(_PARSER_WORKINGS))
        remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, message))
        raise InputError(f"{cause}\n{remedy}")


class Parser(PlainWords, ArgumentParser):
    """Raises `InputError`."""


def names_in(names: str | Sequence[str]) -> list[str]:
    """Return the distinct names of a list, or of comma-separated text."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed if name.strip()))
