"""`fit`, `validate` and `test`: a datamodule and the module under a Trainer, in a run folder."""

import secrets
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import lightning
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from texture_lightning.callbacks.baselines import Baselines
from texture_lightning.callbacks.results import Results
from texture_lightning.callbacks.run_files import RunFiles
from texture_lightning.callbacks.saving import BEST, LAST, BestAndLast
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.callbacks.tensorboard import SampleTiles
from texture_lightning.checkpoint.file import Checkpoint
from texture_lightning.checkpoint.settings import (
    Settings,
    as_trusted,
    refuse_changes,
    require_callbacks,
    stored_settings,
)
from texture_lightning.console import log
from texture_lightning.errors import InputError
from texture_lightning.module import PARTS, TextureModule
from texture_lightning.outputs import Output
from texture_lightning.report.tables import TABLES
from texture_lightning.workflows.options import (
    Data,
    Options,
    checked_options,
    data_component,
    make_datamodule,
    plain,
)
from texture_lightning.workflows.run import Run
from texture_lightning.workflows.trainer import TRAINER_DEFAULTS, make_trainer, quiet_lightning

Command = Literal["fit", "validate", "test"]
_SECTIONS = {
    "trainer": Trainer,
    "model": TextureModule,
    "baselines": Baselines,
    "early_stopping": Patience,
}
_TRIAL_VIEWS = 16  # a transform may apply to some views only


def fit(
    data: Data | None = None,
    model: Options | None = None,
    trainer: Options | None = None,
    baselines: Options | None = None,
    early_stopping: Options | None = None,
    seed_everything: int | None = None,
    ckpt_path: str | Path | None = None,
) -> Run:
    """Train a model, and score it and its baselines on validation data.

    Args:
        data: A folder, a table, a datamodule, or a config's `data` section.
        model: A config's section of that name, as are the next three.
        trainer: Lightning's options. Callbacks and loggers may be objects.
        baselines: The methods that are scored beside the model.
        early_stopping: When training ends.
        seed_everything: Seeds the split and the training; 0 if not given.
        ckpt_path: A run's last.ckpt, to resume with its settings.
    """
    sections = {"model": model, "trainer": trainer, "baselines": baselines}
    others: Any = {"early_stopping": early_stopping, "seed_everything": seed_everything}
    return run_command("fit", ckpt_path, data, **sections | others)


def validate(
    ckpt_path: str | Path,
    data: Data | None = None,
    trainer: Options | None = None,
    baselines: Options | None = None,
    trust: str = "",
) -> Run:
    """Score a checkpoint on its validation data. The arguments are those of `test`."""
    return run_command("validate", ckpt_path, data, trust, trainer=trainer, baselines=baselines)


def test(
    ckpt_path: str | Path,
    data: Data | None = None,
    trainer: Options | None = None,
    baselines: Options | None = None,
    trust: str = "",
) -> Run:
    """Score a checkpoint on its test data, or on new labelled micrographs.

    Args:
        ckpt_path: A run's best.ckpt, or the final.ckpt of compare. It restores its settings.
        data: As for `fit`, if the images have moved or are new.
        trainer: As for `fit`.
        baselines: As for `fit`.
        trust: Comma-separated class paths of your own that the checkpoint may import.
    """
    return run_command("test", ckpt_path, data, trust, trainer=trainer, baselines=baselines)


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would run it wherever it is imported


@quiet_lightning()
def run_command(
    command: Command,
    ckpt_path: str | Path | Checkpoint | None,
    data: Data | None,
    trust: str = "",
    **sections: Any,
) -> Run:
    """Run one of the three, with a config's `sections` on top of any that are stored."""
    checkpoint = Checkpoint.load(ckpt_path) if ckpt_path else None
    given: Any = {name: section for name, section in sections.items() if section is not None}
    stored: Any = _stored(command, checkpoint, data, given, trust)
    settings: Any = {
        "seed_everything": given.get("seed_everything", stored.get("seed_everything", 0))
    }
    ready = {}
    for name, cls in _SECTIONS.items():
        defaults = TRAINER_DEFAULTS if cls is Trainer else {}
        options = defaults | stored.get(name, {}) | given.get(name, {})
        settings[name], ready[name] = checked_options(cls, options)
    lightning.seed_everything(settings["seed_everything"], workers=True, verbose=False)
    datamodule, module = make_datamodule(data, stored.get("data")), TextureModule(**ready["model"])
    if Path(weights := module.hparams["weights"]).is_file():
        module.hparams["weights"] = str(Path(weights).absolute())
    module.settings = settings | {"model": dict(module.hparams), "data": datamodule.as_component()}

    folder = _run_folder(command, checkpoint, ready["trainer"]["default_root_dir"])
    trainer = _trainer(folder, ready)
    # Every fault in the input is met now, before other processes start or a folder is made.
    if checkpoint:
        datamodule.restore(checkpoint.card, PARTS[command])
        module.restore(checkpoint)
    else:
        module.build(datamodule.new_card(), datamodule.effective_seed)
    if command == "fit":
        _fit(trainer, module, datamodule, folder, checkpoint)
    else:
        getattr(trainer, command)(module, datamodule=datamodule, verbose=False)
    saved = checkpoint.path if checkpoint and command != "fit" else folder / BEST
    wrote = trainer.is_global_zero and not ready["trainer"]["fast_dev_run"]
    return Run.read(folder, saved) if wrote else Run(folder, saved)


def _stored(
    command: Command, checkpoint: Checkpoint | None, data: Data | None, given: Any, trust: str
) -> Settings:
    """Return the checkpoint's settings, once those that are `given` are known not to clash."""
    if checkpoint is None:
        if command != "fit":
            raise InputError(f"{command} needs a trained model: add --ckpt_path RUN/best.ckpt.")
        return {}
    if command == "fit" and "optimizer_states" not in checkpoint.entries:
        raise InputError(f"{checkpoint.path} has no training state. Resume from last.ckpt.")
    given = given | {"data": data_component(data)}
    trusted = [plain(given), as_trusted(trust)]
    stored = stored_settings(checkpoint.settings, checkpoint.path, trusted, command)
    refuse_changes(stored, given, command == "fit")
    if command == "fit":
        require_callbacks(checkpoint.settings, given, checkpoint.path)
    return stored


def _run_folder(command: Command, checkpoint: Checkpoint | None, root: str | None) -> Path:
    """Return the folder of the run that is resumed, or else a new one that sorts by time."""
    home = checkpoint.path.parent if checkpoint else Path("checkpoints")
    # A checkpoint that was copied or renamed may lie among files that aren't its run's.
    in_its_run = checkpoint and checkpoint.path.name == LAST and (home / "split.csv").is_file()
    if command == "fit" and in_its_run:
        return home
    prefix = "" if command == "fit" else f"{command}_"
    return Path(root or home, f"{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}")


def _trainer(folder: Path, ready: dict[str, Options]) -> Trainer:
    options, stopping = ready["trainer"], Patience(**ready["early_stopping"])
    baselines = Baselines(**ready["baselines"])
    if options["fast_dev_run"]:  # a dry run leaves nothing behind
        return make_trainer(options, [stopping], enable_checkpointing=False, logger=False)
    logger = options["logger"]
    if logger in (None, True):
        # Ctrl-C can cost the writer thread a wake-up, and the exit then waits for its timer.
        logger = TensorBoardLogger(folder, "", "", default_hp_metric=False, flush_secs=2)
    callbacks: list[Callback] = [baselines, stopping, RunFiles(folder), SampleTiles()]
    callbacks += [Results(Output(folder, TABLES)), BestAndLast(folder)]
    return make_trainer(options, callbacks, enable_checkpointing=True, logger=logger)


def _fit(
    trainer: Any, module: TextureModule, datamodule: Any, folder: Path, resumed: Checkpoint | None
) -> None:
    if module.method.closed_form:
        how = "fitted to sampled pixels" if module.card.task.per_pixel else "solved in closed form"
        log.info(f"The model is {how}, with no epochs.")
    else:
        augmented = datamodule.dataset("train", augmented=True)
        for view in range(_TRIAL_VIEWS):
            augmented[0, view]
    if not trainer.fast_dev_run:
        log.info(f"Run folder: {folder}")
    trainer.fit(
        module, datamodule=datamodule, ckpt_path=resumed and resumed.path, weights_only=True
    )
    if trainer.fast_dev_run:
        return
    # Only the first rank need see the run's folder.
    saved = trainer.is_global_zero and (folder / BEST).exists()
    if not (best := trainer.strategy.broadcast(saved and Checkpoint.load(folder / BEST))):
        raise InputError(
            "No step was taken, so nothing was saved. Raise the trainer's limits, or give its "
            "run's own last.ckpt."
        )
    trainer.validate(module.restore(best), datamodule=datamodule, verbose=False)
