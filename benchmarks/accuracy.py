"""The recommended model beside RADAM and the last layer: accuracy, calibration and robustness."""

import tempfile
from pathlib import Path
from typing import Any

from commands import heading, parser, row

from texture_lightning import compare
from texture_lightning.datamodules import UHCSDB, Folder, Ti6Al4V, Voronoi
from texture_lightning.evaluation.predictions import rows_of
from texture_lightning.evaluation.scores import paired_difference
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import with_interval

ALONE: dict[str, Any] = {"recommended": {}}
RIVALS = ALONE | {name: {"model": {"pooling": name}} for name in ("radam", "last")}
SIMULATED = ALONE | {"topology": {"descriptor": "topology"}, "grey": {"descriptor": "grey"}}
EVERY_TILE = 10**6


def tasks(data: Path) -> dict[str, tuple[Any, str, str, dict[str, Any]]]:
    """Return each task's data, the unit and metric that it is scored by, and compare's options."""
    steel: dict[str, Any] = {"root": data / "uhcsdb"}
    unseen, scaled = steel | {"split_by": "specimen"}, {"resample_to": 0.2, "tile_size": "auto"}
    textures = Folder(root=data / "kth_tips", find_overlaps=False, split_by="micrograph")
    return {
        "annealing": (UHCSDB(**unseen), "micrograph", "accuracy", {}),
        "fields": (UHCSDB(**steel, split_by="micrograph"), "tile", "accuracy", {}),
        "tiles": (UHCSDB(**steel, split_by="tile"), "tile", "accuracy", {}),
        "time": (
            UHCSDB(**unseen, task="annealing_time"),
            "micrograph",
            "r2",
            {"robustness": EVERY_TILE},
        ),
        "time_resampled": (
            UHCSDB(**unseen, **scaled, task="annealing_time"),
            "micrograph",
            "r2",
            {"methods": ALONE},
        ),
        "heat_treatment": (UHCSDB(**unseen, task="heat_treatment"), "micrograph", "r2", {}),
        "microconstituent": (
            UHCSDB(**unseen, task="microconstituent"),
            "micrograph",
            "macro_f1",
            {},
        ),
        "titanium": (Ti6Al4V(root=data / "ti6al4v", split_by="micrograph"), "tile", "accuracy", {}),
        "kth_tips": (textures, "micrograph", "accuracy", {"train_per_class": 5}),
        "voronoi_1": (
            Voronoi(case=1),
            "micrograph",
            "accuracy",
            {"methods": SIMULATED, "repeats": 1},
        ),
        "voronoi_2": (
            Voronoi(case=2),
            "micrograph",
            "accuracy",
            {"methods": SIMULATED, "repeats": 1},
        ),
    }


def report(name: str, done: Comparison, unit: Any, metric: str) -> None:
    found = done.results.query("unit == @unit and metric == @metric")
    cells = {own["method"]: with_interval(own) for _, own in found.iterrows()}
    tables = {
        method: rows_of(own.predictions, unit, done.task) for method, own in done.runs.items()
    }
    others = []
    for method in list(cells)[1:]:
        lead = paired_difference(tables["recommended"], tables[method], done.task)
        others.append(
            "{} {}; lead {:+.3f} ({:+.3f} to {:+.3f})".format(method, cells[method], *lead)
        )
    row(
        name,
        done.levels[0],
        f"{metric} on {unit}s",
        cells["recommended"],
        calibration(done),
        *others,
    )


def calibration(done: Comparison) -> str:
    rows = done.rows("recommended")
    if done.task.numeric:
        return f"intervals cover {rows['target'].between(rows['low'], rows['high']).mean():.1%}"
    sure = rows[done.task.probability_columns].max(axis=1).mean()
    return f"{sure:.1%} sure, {(rows['target'] == rows['prediction']).mean():.1%} right"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=list(tasks(Path())))
    arguments.add_argument("--alone", action="store_true", help="leave out the rivals")
    given = arguments.parse_args()
    heading("Task", "Held out", "Metric", "Recommended", "Calibration", "Rival", "Rival")
    usual = {"methods": RIVALS, "final": "recommended", "repeats": 5, "robustness": 0}
    for name, (data, unit, metric, options) in tasks(given.data).items():
        if given.only and name not in given.only:
            continue
        with tempfile.TemporaryDirectory() as out:
            options = usual | options | ({"methods": ALONE} if given.alone else {})
            done = compare(data, out, **options).comparison
        report(name, done, unit, metric)
        if done.robustness is not None:
            print(done.robustness.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
