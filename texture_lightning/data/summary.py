"""What was found in a data set, in words."""

import pandas as pd

from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.names import counted, distinct_names, some_of, value_range
from texture_lightning.data.splitting.groups import by_class
from texture_lightning.data.task import Task

_DIGITS = 4


def describe_tiles(images: ImageSet, task: Task) -> list[str]:
    """Tell of the classes, specimens, sizes, scales, bars, marks and tiles."""
    manifest, preparation = images.manifest, images.preparation
    side, kind = preparation.tile_size or 0, "colour" if preparation.colour else "grey"
    tiles = f"{len(images.table)} {kind} tiles of {side}x{side}"
    specimens = counted(n, "specimen") if (n := _specimens(manifest)) else "unknown specimens"
    lines = [
        f"Found {counted(len(manifest), 'micrograph')} of {specimens}, in "
        f"{manifest['field'].nunique()} separate fields of view: "
        f"{f'{kind}, each with a mask' if task.per_pixel else tiles}."
    ]
    if task.ordered:
        lines.append("The classes are ordered, as listed.")
    if task.numeric:
        scale = ", modelled by its logarithm" * task.log_target
        lines.append(f"Target: a number, {value_range(manifest['target'], _DIGITS)}{scale}.")
    classes = by_class(manifest)
    for name in filter(None, task.class_names):
        own = classes[classes["target"] == name]
        specimens = f", {counted(_specimens(own), 'specimen')}" if _specimens(manifest) else ""
        lines.append(f"Class {name}: {counted(len(own), 'micrograph')}{specimens}.")
    if task.reference:
        lines.append("With no second class, all of it counts as good: this is a reference model.")
    sizes = manifest["width"].astype(str) + "x" + manifest["height"].astype(str)
    lines.append(f"Sizes: {some_of(list(sizes.value_counts().index))}.")
    scales = manifest["pixel_size"].dropna()
    if len(scales):
        target = preparation.resample_to
        done = f"resampled to {target:g}" if target else "not resampled"
        if not target and scales.max() > 2 * scales.min():
            done += ". If the size of features is what differs, try --data.resample_to"
        span = value_range(scales, _DIGITS)
        lines.append(f"Pixel size: {span} um, known for {len(scales)}; {done}.")
    else:
        lines.append("Pixel size: unknown.")
    bars = manifest["bar_rows"][manifest["bar_rows"] > 0]
    cut = f"{value_range(bars, _DIGITS)} rows cut from {counted(len(bars), 'micrograph')}"
    lines.append(f"Data bar: {cut if len(bars) else 'nothing cut'}.")
    lines.append(_left_out(images))
    lines += _clashes(manifest, "digest", "target", "are one image with different targets")
    lines += _clashes(manifest, "field", "specimen", "overlap, so their specimens count as one")
    if small := int((images.shapes.min(axis=1) < side).sum()):
        lines.append(
            f"Smaller than a tile, and mirrored to fill one: {counted(small, 'micrograph')}."
        )
    return lines


def describe_split(data: LabelledImages) -> list[str]:
    """Tell how large each part is and what it holds out."""
    sizes = []
    for part in ("train", "val", "test"):
        tiles = data.images.table.iloc[data.split.ids(part)]
        level = "" if part == "train" else f", by {data.split.level(part)}"
        detail = level.replace(",", "") if data.task.per_pixel else f" ({len(tiles)} tiles{level})"
        sizes.append(f"{part} {tiles['micrograph'].nunique()}{detail}")
    return [f"Micrographs in {'; '.join(sizes)}.", *data.split.notes]


def _left_out(images: ImageSet) -> str:
    lost, shared = 1 - images.manifest["valid_share"], len(images.preparation.shared_marks)
    if not lost.any():
        return f"Left out: nothing{'' if images.preparation.marks else ', as marks are kept'}."
    common = f" All lose {counted(shared, 'place')} where several have a mark." if shared else ""
    percentages = value_range((100 * lost[lost > 0]).round(1), _DIGITS)
    return (
        f"Left out as marks, surround or by masks: {percentages}% of "
        f"{counted(int((lost > 0).sum()), 'micrograph')}, most of "
        f"{images.manifest['path'][lost.idxmax()]}.{common}"
    )


def _clashes(manifest: pd.DataFrame, same: str, differing: str, finding: str) -> list[str]:
    distinct = manifest[manifest[differing] != ""].drop_duplicates([same, differing])
    clashes = distinct[distinct.duplicated(same, keep=False)].groupby(same)["path"].agg(some_of)
    more = f" The same holds in {len(clashes) - 1} more cases." * (len(clashes) > 1)
    return [f"{paths} {finding}.{more}" for paths in clashes[:1]]


def _specimens(manifest: pd.DataFrame) -> int:
    return len(distinct_names(manifest["specimen"]))
