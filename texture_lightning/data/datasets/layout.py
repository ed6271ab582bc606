"""What each level of a tree of folders stands for."""

import re
from collections.abc import Collection
from pathlib import Path

from texture_lightning.data.names import natural_key, normalize_name, some_of
from texture_lightning.data.specimens import without_conditions
from texture_lightning.errors import InputError

Folders = Collection[tuple[str, ...]]

_SPLIT = re.compile(
    r"\d*(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id|idate|idation)?|dev|eval(?:uation)?)"
    r"|(?P<test>test(?:ing)?|holdout|heldout))(?:set|data|dataset|split|images|imgs)?"
)
_ROLES = ("split", "class", "specimen")


def split_named(folder: str) -> str:
    """Return `train`, `val` or `test` for a name such as `Training set`, or else nothing."""
    match = _SPLIT.fullmatch(re.sub(r"[_.-]", "", normalize_name(folder)))
    return (match and match.lastgroup) or ""


def parse_layout(layout: str, root: Path, folders: Folders) -> list[str]:
    """Return the levels of a layout such as `class/skip/specimen`.

    `split` is dropped if the tree has no such level, so one layout serves a later test set too.
    """
    levels = layout.strip("/").removesuffix("/image").split("/")
    named = [level for level in levels if level != "skip"]
    if "class" not in named or len(set(named) & set(_ROLES)) < len(named):
        raise InputError(
            f"--data.layout is {layout!r}. Name each level of folders as split, class, specimen "
            "or skip, with class at most once: class/skip/specimen, for example."
        )
    if "split" in levels and not _is_split(root, _names_at(folders, levels.index("split"))):
        levels.remove("split")
    return levels


def infer_layout(root: Path, folders: Folders) -> list[str]:
    """Return what each level stands for, down to the specimen's.

    Args:
        root: The tree, for messages.
        folders: The folders between `root` and each image.

    Raises:
        InputError: If a level has two readings.
    """
    levels: list[str] = []
    while "specimen" not in levels and (names := _names_at(folders, len(levels))):
        conditions = [name for name in names if not without_conditions(name)]
        # Below the classes, "test" alone is a specimen's name like any other.
        may_be_split = "class" not in levels or "train" in map(split_named, names)
        if "split" not in levels and may_be_split and _is_split(root, names):
            levels.append("split")
        elif "class" in levels:
            if conditions and conditions != names:
                others = [name for name in names if name not in conditions]
                raise InputError(
                    f"In {root}, the folders {some_of(conditions)} seem to say how pictures were "
                    f"taken, but lie beside {some_of(others)}. Set {_option(levels, 'specimen')} "
                    f"if all are specimens, or {_option(levels, 'skip/specimen')} if none is."
                )
            levels.append("skip" if conditions else "specimen")
        elif names == [""] or conditions != names or not _names_at(folders, len(levels) + 1):
            levels.append("class")
        elif len(names) == 1:
            levels.append("skip")
        else:
            raise InputError(
                f"In {root}, the folders {some_of(names)} seem to say how pictures were taken. Set "
                f"{_option(levels, 'skip/class/specimen')} if the classes are inside them, or "
                f"{_option(levels, 'class/specimen')} if they are the classes."
            )
    return levels if "class" in levels else [*levels, "class"]


def _option(levels: list[str], rest: str) -> str:
    return f"--data.layout {'/'.join([*levels, rest])}"


def _names_at(folders: Folders, depth: int) -> list[str]:
    return sorted({parts[depth] for parts in folders if depth < len(parts)}, key=natural_key)


def _is_split(root: Path, names: list[str]) -> bool:
    """Tell whether a level's folders are splits. Beside other classes, "test" is just a class."""
    splits = set(map(split_named, names)) - {""}
    others = [name for name in names if not split_named(name)]
    if "train" in splits and others:
        raise InputError(
            f"{root} has a train folder beside {some_of(others)}. Move those away, or name them "
            "val or test. If it is no split, set --data.layout class/specimen."
        )
    if splits and not others and "train" not in splits:
        raise InputError(
            f"{root} has images in {some_of(names)} but none in a train folder. "
            "Add one, or set --data.root to a folder of class folders."
        )
    return "train" in splits
