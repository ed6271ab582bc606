"""Finding and reading configs, before any parser runs."""

from itertools import pairwise
from pathlib import Path

import yaml

from texture_lightning.errors import InputError

# Inside an installed wheel, or beside the package in a checkout.
_CONFIG_FOLDERS = [folder / "configs" for folder in Path(__file__).parents[1:3]]

# Given ahead of the user's arguments. As a parser default, its values would outlive a change of
# class and hide that class's own defaults.
DEFAULT_DATA = ["--data", "texture_lightning.datamodules.Folder"]
DATA_HELP = (
    "Give your own folder with --data.root, and a table with --data.table; "
    "'--data.help Folder' lists the other data options."
)


def option_values(arguments: list[str], *names: str) -> list[str]:
    """Return every value given to an option, before any parser has run."""
    words = _split(arguments, names)
    return [value for name, value in pairwise(words) if name in names]


def with_configs_first(arguments: list[str]) -> list[str]:
    """Read each config, which may be a shipped one, and put it ahead so that flags override it."""
    names, configs, others = ("--config", "-c"), [], []
    words = iter(_split(arguments[1:], names))
    for word in words:
        if word in names:
            configs += ["--config", _config_text(_find_config(next(words, "")))]
        else:
            others.append(word)
    return [arguments[0], *configs, *others]


def _split(arguments: list[str], names: tuple[str, ...]) -> list[str]:
    return [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.partition("=")[0] in names else [word])
    ]


def _config_text(path: Path) -> str:
    """Return a config as ASCII YAML, as the parser reads files in the locale's encoding."""
    try:
        with path.open("rb") as file:
            document = yaml.compose(file, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise InputError(f"Correct the YAML of the config: {error}") from error
    if not isinstance(document, yaml.MappingNode):
        raise InputError(f"Config {path} has no settings. Write them as 'key: value' lines.")
    _refuse_blanks(document, path)
    return yaml.serialize(document)


def _refuse_blanks(mapping: yaml.MappingNode, path: Path) -> None:
    for key, value in mapping.value:
        if isinstance(value, yaml.MappingNode):
            _refuse_blanks(value, path)
        elif value.value == "" and value.tag.endswith(":null"):
            raise InputError(
                f"{path}, line {key.start_mark.line + 1}: {key.value} has no value. "
                "Give it one, or remove the line."
            )


def _find_config(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    folder = next(folder for folder in _CONFIG_FOLDERS if folder.is_dir())
    shipped = {path.relative_to(folder).as_posix()[:-5]: path for path in folder.rglob("*.yaml")}
    short = name.replace("\\", "/").removeprefix("configs/").removesuffix(".yaml")
    if short not in shipped:
        raise InputError(
            f"Config {name} doesn't exist. Give a file, or one of {', '.join(sorted(shipped))}."
        )
    return shipped[short]
