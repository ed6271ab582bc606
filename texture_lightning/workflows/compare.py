"""`compare`: many methods on the same folds, one report, and a final model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Trainer

from texture_lightning.callbacks.baselines import Baselines
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.checkpoint.card import ModelCard
from texture_lightning.checkpoint.file import model_entries, write_checkpoint
from texture_lightning.checkpoint.settings import Settings
from texture_lightning.console import log
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.plan import Plan
from texture_lightning.datamodules import MicrographDataModule
from texture_lightning.errors import InputError
from texture_lightning.evaluation.confounders import find_confounders
from texture_lightning.evaluation.cross_validation import CrossValidation, cross_validate
from texture_lightning.evaluation.robustness import score_changes
from texture_lightning.files import write_yaml
from texture_lightning.hardware import choose_device, named_precision
from texture_lightning.methods.base import Method
from texture_lightning.methods.catalogue import build_method
from texture_lightning.methods.descriptor import DescriptorMethod
from texture_lightning.methods.names import changed_options
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.outputs import Output
from texture_lightning.report.comparison import Comparison, describe_failures
from texture_lightning.report.comparison_page.page import write_comparison_page
from texture_lightning.report.contact_sheet import CONTACT_SHEET, write_contact_sheet
from texture_lightning.report.map_pages import write_map_comparison
from texture_lightning.report.tables import TABLES, write_tables
from texture_lightning.report.terminal import comparison_summary
from texture_lightning.workflows.options import Data, Options, checked_options, make_datamodule
from texture_lightning.workflows.parser import names_in
from texture_lightning.workflows.rows import Row, Section, candidates, choose_rows, default_rows
from texture_lightning.workflows.run import Run
from texture_lightning.workflows.trainer import TRAINER_DEFAULTS, make_trainer, quiet_lightning
from texture_lightning.workflows.tuning import Tuned

_FINAL = "final.ckpt"
_FILES = (*TABLES, "report.html", CONTACT_SHEET, "config.yaml", _FINAL)
_MAPS_SHOWN = 4
_TILES_PER_MAP = 12  # mapping a micrograph costs as much as so many tiles
_ONE_QUIET_PROCESS: Options = {
    **dict.fromkeys(("plugins", "callbacks")),
    **{"devices": 1, "num_nodes": 1, "strategy": "auto"},
    **{"logger": False, "enable_progress_bar": False, "fast_dev_run": False},
}


@dataclass(frozen=True)
class ComparisonRun(Run):
    """A `Run` whose `comparison` has the ranking, the saved method's name and any failures."""

    comparison: Comparison = field(kw_only=True, repr=False)


@quiet_lightning()
def compare(
    data: Data,
    out: str | Path = "results",
    methods: dict[str, Row] | None = None,
    only: str | Sequence[str] = "",
    final: str | None = None,
    folds: int = 5,
    repeats: int = 2,
    train_per_class: int | None = None,
    robustness: int = 100,
    seed_everything: int = 0,
    model: Section | None = None,
    trainer: Section | None = None,
    early_stopping: Section | None = None,
    baselines: Section | None = None,
) -> ComparisonRun:
    """Cross-validate many methods on the same folds, save one of them, and write one report.

    Args:
        data: A folder, a table, a datamodule, or a config's `data` section.
        out: The folder to write. Earlier results in it move to a subfolder.
        methods: Named methods; without them, the baselines, descriptors and default model.
        only: The names of the methods to run, comma-separated.
        final: The method to save as final.ckpt. If not given, it is the recommended model
            unless another is clearly ahead.
        folds: Folds in a repeat. Up to twelve specimens are left out one at a time instead.
        repeats: How often the folds are assigned anew.
        train_per_class: Train on only this many micrographs of each class.
        robustness: Tiles on which the saved model meets each change of imaging; 0 skips that.
        seed_everything: Seeds the folds and every method.
        model: As for fit. Adds a row for this model.
        trainer: As for fit, for the methods that train. It always runs as one process.
        early_stopping: As for fit.
        baselines: As for fit. Adds a row for each descriptor that has none.
    """
    if folds < 2 or repeats < 1 or (train_per_class is not None and train_per_class < 1):
        raise InputError("Use --folds 2 or more, and --repeats and --train_per_class 1 or more.")
    source = make_datamodule(data)
    if source.seed is None:
        source = replace(source, seed=seed_everything)
    checked_options(Baselines, baselines)
    changed = changed_options(checked_options(ModelSettings, model)[0])
    listed = methods or default_rows(masks=source.masks is not None)
    rows = choose_rows(listed, changed, baselines or {}, names_in(only))
    if final is not None and final not in rows:
        raise InputError(f"--final is {final!r}. Choose from {', '.join(rows)}.")
    builders = _builders(rows, source, trainer or {}, checked_options(Patience, early_stopping)[1])
    output = Output(out, _FILES, inputs=[getattr(source, "table", None)])

    images, task = source.tiles()
    if task.reference:
        raise InputError(
            "The data hold only one class, so there is nothing to tell apart. Add another, or use "
            "fit for a reference model."
        )
    if train_per_class and (task.numeric or task.per_pixel):
        raise InputError("No micrograph has a class of its own here. Drop --train_per_class.")
    counts = folds, repeats, train_per_class, source.effective_seed
    plan = Plan(images.table, source.split_by, *counts, images.tiles_overlap or task.per_pixel)
    whole = LabelledImages(images, task, plan.everything(), plan.seed)
    runs, failures = _run_rows(rows, builders, plan, whole)

    settings = {"data": source.as_component(), "methods": rows, "final": final, "folds": folds}
    settings |= {"repeats": repeats, "train_per_class": train_per_class, "robustness": robustness}
    settings |= {"seed_everything": seed_everything, "trainer": trainer}
    settings |= {"early_stopping": early_stopping}
    comparison = Comparison(images, task, runs, failures, _notes(rows, plan, whole), settings)
    if robustness > 0:
        saved = comparison.saved
        table = _robustness(builders[saved](whole)[1], whole, plan, runs[saved], robustness)
        comparison.robustness = table
    with output.writing() as folder:
        write_tables(comparison.predictions, comparison.results, folder)
        write_yaml(settings, folder / "config.yaml")
        write_contact_sheet(images, folder / CONTACT_SHEET)
        try:
            if final not in failures:
                _save_final(*builders[comparison.saved](whole), whole, comparison, folder / _FINAL)
        except InputError as error:
            failures[comparison.saved] = f"It was scored, but not saved. {error}"
        checkpoint = Path(out, _FINAL) if (folder / _FINAL).is_file() else None
        if task.per_pixel:
            maps = _held_out_maps(builders[comparison.saved](whole)[1], whole, plan)
            write_map_comparison(comparison, maps, folder / "report.html")
        else:
            write_comparison_page(comparison, checkpoint, folder / "report.html")
    log.info(comparison_summary(comparison, checkpoint))
    log.info(f"The report is {output.folder / 'report.html'}")
    return ComparisonRun.read(output.folder, output.folder / _FINAL, comparison=comparison)


_Builder = Callable[[LabelledImages], tuple[ModelSettings, Method]]


def _builders(
    rows: dict[str, Row], source: MicrographDataModule, trainer: Options, stopping: Options
) -> dict[str, _Builder]:
    """Check every row now. Each method is built in its turn, as a network's weights are large."""

    def build(
        settings: dict[str, ModelSettings], options: Options, data: LabelledImages
    ) -> tuple[ModelSettings, Method]:
        built = {}
        for name, own in settings.items():
            torch.manual_seed(data.seed)
            method = build_method(own, data.task, data.images.preparation, data.seed)
            precision = options["precision"] and named_precision(options["precision"])
            method.run_in(precision, choose_device(options["accelerator"]))
            built[name] = own, method
        alone = len(built) == 1 and method.closed_form
        return own, method if alone else Tuned(built, source, options, stopping)

    def checked_trainer(own: Options) -> Options:
        options = checked_options(Trainer, TRAINER_DEFAULTS | trainer | own | _ONE_QUIET_PROCESS)[1]
        make_trainer(options, [])  # hardware that isn't there is refused before any work
        return options

    shared, builders = checked_trainer({}), {}
    for name, row in rows.items():
        settings = {
            point: ModelSettings(**checked_options(ModelSettings, options)[0])
            for point, options in candidates(row).items()
        }
        options = checked_trainer(row["trainer"]) if "trainer" in row else shared
        builders[name] = partial(build, settings, options)
    return builders  # type: ignore[return-value]


def _run_rows(
    rows: dict[str, Row], builders: dict[str, _Builder], plan: Plan, whole: LabelledImages
) -> tuple[dict[str, CrossValidation], dict[str, str]]:
    runs, failures = {}, {}
    for name, row in rows.items():
        try:
            folds = plan.folds_at(
                row.get("levels"), row.get("protocol", "folds"), row.get("repeats")
            )
            runs[name] = cross_validate(name, builders[name](whole)[1], whole, folds)
            log.info(f"{name}: done in {runs[name].seconds:.0f} s.")
        except Exception as error:  # whatever stops one method mustn't cost the others
            failures[name] = str(error) if isinstance(error, InputError) else repr(error)
            log.warning(f"{name}: failed. {failures[name]}")
    if not runs:
        raise InputError(describe_failures(failures))
    return runs, failures


def _robustness(
    method: Method, whole: LabelledImages, plan: Plan, run: CrossValidation, max_tiles: int
) -> pd.DataFrame:
    level = run.predictions["held_out"].iloc[0]
    # A network that trains is trained once more, and not for every fold.
    folds = plan.folds_at([level]) if method.closed_form else [plan.half(level)]
    max_tiles = -(-max_tiles // _TILES_PER_MAP) if whole.task.per_pixel else max_tiles
    return score_changes(method, whole, [fold for fold in folds if not fold.repeat], max_tiles)


def _held_out_maps(method: Any, whole: LabelledImages, plan: Plan) -> dict[int, np.ndarray]:
    """Return some maps of the first fold. A network that trains isn't trained again for them."""
    if not method.closed_form:
        return {}
    split = plan.folds_at(plan.levels[:1])[0].split
    method.fit(replace(whole, split=split), deploy=False)
    mapped = method.mapper(whole.images)
    return {row: mapped(row) for row in split.ids("test")[:_MAPS_SHOWN]}


def _notes(rows: dict[str, Row], plan: Plan, whole: LabelledImages) -> list[str]:
    manifest = whole.images.manifest
    notes = [*plan.notes, *([] if whole.task.per_pixel else find_confounders(manifest, whole.task))]
    if "tile" not in plan.levels and any("protocol" in row for row in rows.values()):
        notes.append(
            "Tiles weren't held out, so every method used the shared folds, not a protocol."
        )
    if any(manifest["split"]):
        notes.append("The ready-made train, val and test folders were pooled.")
    return notes


def _save_final(
    model: ModelSettings, method: Method, whole: LabelledImages, comparison: Comparison, path: Path
) -> None:
    """Fit the chosen method to all the data, and save it with its cross-validated scores."""
    card, name, results = ModelCard.of(whole), comparison.saved, comparison.results
    card.calibrated_on = method.fit(whole)
    if isinstance(method, Tuned):
        if method.choice:
            comparison.notes.append(f"The saved model has {method.choice}.")
        card, model, method = method.best.card, method.candidates[method.choice], method.best.method
    card.name = name
    card.record_score(comparison.runs[name].predictions)
    card.cross_validation = results[results["method"] == name].to_dict("records")
    if isinstance(method, DescriptorMethod) and whole.task.numeric:
        method.set_margin(comparison.rows(name))
        card.calibrated_on = comparison.rows(name)["held_out"].iloc[0]
    given = comparison.settings
    settings: Settings = {
        "model": asdict(model),
        "data": given["data"],
        "seed_everything": given["seed_everything"],
        "trainer": {"precision": (given["trainer"] or {}).get("precision")},
    }
    entries = {"state_dict": method.cpu().state_dict(prefix="method.")}
    version = {"pytorch-lightning_version": lightning.__version__}
    write_checkpoint(model_entries(card, settings) | entries | version, path)
