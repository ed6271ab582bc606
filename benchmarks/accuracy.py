"""The recommended model beside RADAM and the last layer: accuracy and calibration."""

import tempfile
from pathlib import Path
from typing import Any

from commands import heading, parser, row

from texture_lightning.datamodules import UHCSDB, Folder, Ti6Al4V, Voronoi
from texture_lightning.evaluation.predictions import rows_of
from texture_lightning.evaluation.scores import paired_difference
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import with_interval
from texture_lightning.workflows.compare import compare

ALONE: dict[str, Any] = {"recommended": {}}
RIVALS = ALONE | {name: {"model": {"pooling": name}} for name in ("radam", "last")}
SIMULATED = ALONE | {"topology": {"descriptor": "topology"}, "grey": {"descriptor": "grey"}}


def run(data: Any, out: Path, methods: dict[str, Any], **options: Any) -> Comparison:
    options = {"repeats": 5, "final": "recommended"} | options
    return compare(data, out, methods, **options).comparison


def report(name: str, done: Comparison, level: str, unit: Any, metric: str = "accuracy") -> None:
    found = done.results.query("held_out == @level and unit == @unit and metric == @metric")
    cells = {own["method"]: with_interval(own) for _, own in found.iterrows()}
    tables = {
        method: rows_of(own.predictions[own.predictions["held_out"] == level], unit, done.task)
        for method, own in done.runs.items()
    }
    others = []
    for method in list(cells)[1:]:
        lead = paired_difference(tables["recommended"], tables[method], done.task)
        others.append(
            "{} {}; lead {:+.3f} ({:+.3f} to {:+.3f})".format(method, cells[method], *lead)
        )
    row(name, level, f"{metric} on {unit}s", cells["recommended"], *others)


def calibration(name: str, done: Comparison) -> str:
    rows = done.rows("recommended")
    if done.task.numeric:
        covered = rows["target"].between(rows["low"], rows["high"]).mean()
        return f"{name}: 95% intervals cover {covered:.1%} of the micrographs of unseen specimens."
    sure = rows[done.task.probability_columns].max(axis=1).mean()
    right = (rows["target"] == rows["prediction"]).mean()
    return f"{name}: {sure:.1%} sure and {right:.1%} right on unseen specimens."


def main() -> None:
    data = parser(__doc__).parse_args().data
    steel: dict[str, Any] = {"root": data / "uhcsdb"}
    scaled = steel | {"resample_to": 0.2, "tile_size": "auto"}
    heading("Task", "Held out", "Metric", "Recommended", "Rival", "Rival")
    with tempfile.TemporaryDirectory() as name:
        out, notes = Path(name), []
        for title, options, methods in (("Annealing", steel, RIVALS), ("At 0.2 um", scaled, ALONE)):
            done = run(UHCSDB(**options), out, methods)
            for level, unit in (
                ("tile", "tile"),
                ("micrograph", "tile"),
                ("specimen", "micrograph"),
            ):
                report(title, done, level, unit)
            notes.append(calibration(title, done))
        for title, options in (("Log time", steel), ("Log time at 0.2 um", scaled)):
            source = UHCSDB(**options, task="annealing_time", log_target=True, split_by="specimen")
            done = run(source, out, RIVALS)
            report(title, done, "specimen", "micrograph", "r2")
            notes.append(calibration(title, done))
        done = run(UHCSDB(**steel, task="microconstituent", split_by="specimen"), out, RIVALS)
        report("Microconstituent", done, "specimen", "micrograph", "macro_f1")
        notes.append(calibration("Microconstituent", done))
        done = run(Ti6Al4V(root=data / "ti6al4v", split_by="micrograph"), out, RIVALS)
        report("Ti-6Al-4V", done, "micrograph", "tile")
        textures = Folder(root=data / "kth_tips", find_overlaps=False, split_by="micrograph")
        report(
            "KTH-TIPS, 5 a class",
            run(textures, out, RIVALS, train_per_class=5),
            "micrograph",
            "micrograph",
        )
        for case in (1, 2):
            report(
                f"Voronoi {case}",
                run(Voronoi(case=case), out, SIMULATED),
                "micrograph",
                "micrograph",
            )
        print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
