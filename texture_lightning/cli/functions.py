"""The other commands, whose options are their workflow's parameters."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import texture_lightning
from texture_lightning.cli.configs import DATA_HELP, DEFAULT_DATA
from texture_lightning.console import is_first_process
from texture_lightning.errors import InputError
from texture_lightning.workflows.parser import Parser

_IMAGES_HELP = "Files, folders, or a table with a path column."
_LIKE_HELP = "New images, for each of which the most similar archived ones are found."
# The parser follows **table_options into the listing, which also serves labelled data.
_NOT_OPTIONS = ("target_type", "na_values", "masks", "as_given")


def main(arguments: list[str]) -> None:
    """Run the command that is the first of `arguments`, and fail if any part of it did."""
    command, *rest = arguments
    function = getattr(texture_lightning, command)
    result = function(**_parse(function, rest))
    if command == "compare" and result.comparison.failures:
        raise InputError(result.comparison.failure_message)
    if command == "predict" and len(failed := result[result["error"] != ""]) and is_first_process():
        raise InputError(
            f"{len(failed)} of {len(result)} images have an error row and no prediction. "
            f"The first is {failed['path'].iloc[0]}: {failed['error'].iloc[0]}"
        )


def _parse(function: Callable[..., Any], words: list[str]) -> dict[str, Any]:
    about = (function.__doc__ or "").splitlines()[0]
    parser = Parser(prog=f"texture-lightning {function.__name__}", description=about)
    parser.add_argument("--config", action="config", help="A YAML file, or a shipped one's name.")
    if "data" in function.__annotations__:
        from texture_lightning.datamodules import MicrographDataModule  # it imports Lightning

        parser.add_subclass_arguments(MicrographDataModule, "data", help=DATA_HELP)
        words = [*DEFAULT_DATA, *words]
    if "images" in function.__annotations__:
        parser.add_argument("--images", type=Path | list[Path], required=True, help=_IMAGES_HELP)
        words = _with_list_of_images(words, "--images")
    if "like" in function.__annotations__:
        parser.add_argument("--like", type=Path | list[Path] | None, help=_LIKE_HELP)
        words = _with_list_of_images(words, "--like")
    parser.add_function_arguments(function, skip={"data", "images", "like", *_NOT_OPTIONS})
    options = parser.parse_args(words).as_dict()
    del options["config"]
    return options


def _with_list_of_images(arguments: list[str], option: str) -> list[str]:
    """Let `option` take several words, as a shell's wildcard gives them."""
    words, collecting = [], False
    for word in arguments:
        if word.startswith("-") or not collecting:
            collecting = word == option
            words += [] if collecting else [word]
        else:
            # Quoted, so that the parser doesn't read a name as YAML.
            words.append(f"{option}+={json.dumps([word], ensure_ascii=False)}")
    return words
