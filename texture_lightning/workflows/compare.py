"""`compare`: many methods on the same folds, one report, and a final model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from lightning.pytorch import Trainer

from texture_lightning.arguments import DEFAULT_DATA
from texture_lightning.callbacks.baselines import Baselines
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.console import log
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.groups import usable_at
from texture_lightning.data.tables.write import write_csv
from texture_lightning.datamodules import MicrographDataModule
from texture_lightning.errors import InputError
from texture_lightning.evaluation.confounders import find_confounders
from texture_lightning.evaluation.predictions import saved_columns
from texture_lightning.files import atomic_path, set_aside
from texture_lightning.hardware import keep_freed_memory
from texture_lightning.module import TextureModule
from texture_lightning.report.comparison import Comparison, MethodRun
from texture_lightning.report.page import write_page
from texture_lightning.report.terminal import results_table
from texture_lightning.report.wording import gap_sentence, verdict
from texture_lightning.training import quieten_lightning
from texture_lightning.workflows.comparison.descriptor_runner import DescriptorRunner
from texture_lightning.workflows.comparison.methods import (
    RECOMMENDED,
    Method,
    Options,
    choose_methods,
    is_network,
)
from texture_lightning.workflows.comparison.network_runner import NetworkRunner
from texture_lightning.workflows.comparison.plan import Plan
from texture_lightning.workflows.comparison.running import Runner, run_method
from texture_lightning.workflows.parsing import checked_options, names_in, run_command

_FILES = ("predictions.csv", "results.csv", "report.html", "config.yaml", "final.ckpt")


def compare(
    data: MicrographDataModule,
    out: Path = Path("results"),
    methods: dict[str, Method] | None = None,
    only: str = "",
    folds: int = 5,
    repeats: int = 2,
    train_per_class: int | None = None,
    seed_everything: int = 0,
    model: Options | None = None,
    trainer: Options | None = None,
    early_stopping: Options | None = None,
    baselines: Options | None = None,
) -> Comparison:
    """Cross-validate many methods on the same folds, and write one report.

    Args:
        data: The data set. Give your own folder with --data.root, and a table with
            --data.table; '--data.help Folder' lists the rest.
        out: The folder to write. Earlier results in it move to a subfolder.
        methods: Named methods; without them, the baselines, descriptors and default model.
        only: Comma-separated names of the methods to run.
        folds: Folds in a repeat. Up to twelve specimens are left out one at a time instead.
        repeats: How often the folds are dealt anew.
        train_per_class: Train on only this many micrographs of each class.
        seed_everything: Seeds the folds and every method.
        model: As for fit. Adds a row for this model.
        trainer: As for fit, for the methods that train. It always runs as one process.
        early_stopping: As for fit.
        baselines: As for fit. Adds a row for each descriptor that has none.
    """
    if folds < 2 or repeats < 1 or (train_per_class is not None and train_per_class < 1):
        raise InputError("Use --folds 2 or more, and --repeats and --train_per_class 1 or more.")
    if data.seed is None:
        data = replace(data, seed=seed_everything)
    for cls, options in ((Trainer, trainer), (Patience, early_stopping), (Baselines, baselines)):
        checked_options(cls, options or {})
    chosen = choose_methods(methods, _changed(model), baselines or {}, names_in(only))
    runners: dict[str, Runner] = {
        name: NetworkRunner(method, data, trainer or {}, early_stopping or {})
        if is_network(method)
        else DescriptorRunner(method)
        for name, method in chosen.items()
    }
    final = runners.get(RECOMMENDED)
    images, task = data.tiles()
    if train_per_class and task.numeric:
        raise InputError("The target is a number and has no classes. Drop --train_per_class.")
    plan = Plan(images.table, data.split_by, folds, repeats, train_per_class, data.effective_seed)
    pool = usable_at(images.table, plan.levels[0])
    whole = LabelledImages(
        images, task, plan.split(plan.levels[0], pool, np.zeros(len(pool))), plan.seed
    )
    out.mkdir(parents=True, exist_ok=True)

    runs: dict[str, MethodRun] = {}
    failures: dict[str, str] = {}
    for name, method in chosen.items():
        try:
            runs[name] = run_method(name, method, runners.pop(name), plan, whole)
            log.info(f"{name}: done in {runs[name].seconds:.0f} s.")
        except Exception as error:  # whatever stops one method mustn't cost the others
            failures[name] = str(error) if isinstance(error, InputError) else repr(error)
            log.info(f"{name}: failed.")
    if not runs:
        raise InputError(_failure_message(failures))

    settings = {"data": data.as_component(), "methods": chosen, "folds": folds, "repeats": repeats}
    settings |= {"train_per_class": train_per_class, "seed_everything": seed_everything}
    settings |= {"trainer": trainer, "early_stopping": early_stopping}
    notes = [*plan.notes, *find_confounders(images.manifest, task)]
    if "tile" not in plan.levels and any("protocol" in method for method in chosen.values()):
        notes.append(
            "Tiles weren't held out, so every method used the shared folds, not a protocol."
        )
    if any(images.manifest["split"]):
        notes.append("The ready-made train, val and test folders were pooled.")
    comparison = Comparison(images, task, runs, failures, notes, settings)
    _write(comparison, out)
    if isinstance(final, NetworkRunner) and RECOMMENDED in runs:
        _save_final(final, whole, comparison, out / "final.ckpt")
    else:
        log.info(f"There is no final.ckpt, since no network named {RECOMMENDED} was scored.")
    _summarise(comparison, out)
    return comparison


def _changed(model: Options | None) -> Options:
    defaults = checked_options(TextureModule, {})
    given = checked_options(TextureModule, model or {})
    return {key: value for key, value in given.items() if value != defaults[key]}


def _write(comparison: Comparison, out: Path) -> None:
    set_aside(out, _FILES)
    write_csv(saved_columns(comparison.predictions), out / "predictions.csv")
    write_csv(comparison.results, out / "results.csv")
    with atomic_path(out / "config.yaml") as scratch:
        scratch.write_text(yaml.safe_dump(comparison.settings, sort_keys=False))
    write_page(comparison, out / "report.html")


def _save_final(
    runner: NetworkRunner, whole: LabelledImages, comparison: Comparison, path: Path
) -> None:
    module, trainer = runner.refit(whole)
    results: pd.DataFrame = comparison.results
    module.card.cross_validation = results[results["method"] == RECOMMENDED].to_dict("records")
    module.settings = {key: comparison.settings[key] for key in ("data", "seed_everything")}
    module.settings["trainer"] = {
        "precision": (comparison.settings["trainer"] or {}).get("precision")
    }
    trainer.save_checkpoint(path, weights_only=True)


def _summarise(comparison: Comparison, out: Path) -> None:
    results = comparison.results
    for level in reversed(comparison.levels):
        log.info(results_table(results[results["held_out"] == level], comparison.task))
    sentences = verdict(comparison)
    notes = [note for note in comparison.notes if note not in sentences]
    for line in (*notes, gap_sentence(comparison), " ".join(sentences)):
        log.info(line)
    log.info(f"The report is {out / 'report.html'}")


def _failure_message(failures: dict[str, str]) -> str:
    return "\n".join(f"Method {name} failed. {cause}" for name, cause in failures.items())


def main(arguments: list[str]) -> None:
    """Run the command, and fail if any method did."""
    quieten_lightning()
    keep_freed_memory()
    comparison = run_command(compare, [arguments[0], *DEFAULT_DATA, *arguments[1:]])
    if comparison.failures:
        raise InputError(_failure_message(comparison.failures))
