"""`fit`, `validate` and `test`: LightningCLI, with a run folder and a checkpoint's settings."""

import json
from pathlib import Path
from typing import Any

import yaml
from jsonargparse.typing import NonNegativeInt
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from texture_lightning.arguments import DEFAULT_DATA, BriefErrors, option_values
from texture_lightning.callbacks.baselines import Baselines
from texture_lightning.callbacks.results import Results
from texture_lightning.callbacks.run_files import RunFiles
from texture_lightning.callbacks.saving import BEST, BestAndLast
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.callbacks.tensorboard import SampleTiles
from texture_lightning.checkpoint import ModelCard, load_checkpoint
from texture_lightning.console import log
from texture_lightning.datamodules import MicrographDataModule
from texture_lightning.errors import InputError
from texture_lightning.hardware import keep_freed_memory
from texture_lightning.module import TextureModule
from texture_lightning.stored_settings import refuse_changes, stored_config
from texture_lightning.training import (
    TRAINER_DEFAULTS,
    new_folder,
    quieten_lightning,
    trainer_options,
)

_ABOUT = (
    "Train or score a model. Give your own folder with --data.root, and a table with --data.table;"
    " '--data.help Folder' lists the other data options. --config takes a shipped one's name too."
)
_TRIAL_VIEWS = 16  # a transform may apply to some views only
_CHECKPOINT_HELP = "RUN/best.ckpt to score, or RUN/last.ckpt to resume. It restores its settings."


class _Parser(BriefErrors, LightningArgumentParser):
    pass


class _EveryProcess(Callback):
    """A rank that `ddp_spawn` starts doesn't pass through `main`."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        quieten_lightning()
        keep_freed_memory()


class TextureCLI(LightningCLI):
    """Runs one of the three commands, which is the first of `arguments`."""

    model: TextureModule
    datamodule: MicrographDataModule

    def __init__(self, arguments: list[str]) -> None:
        self.command, *rest = arguments
        self.checkpoint: dict[str, Any] | None = None
        self.checkpoint_path: Any = None
        if given := option_values(rest, "--ckpt_path"):
            self.checkpoint_path = Path(given[-1]).absolute()
            self.checkpoint, self.card = load_checkpoint(given[-1])
            own = option_values(rest, "--config")
            self.stored = stored_config(
                self.checkpoint, Path(given[-1]), own, self.command == "fit"
            )
            rest = ["--config", json.dumps(self.stored), *rest]
        super().__init__(
            TextureModule,
            MicrographDataModule,
            subclass_mode_data=True,
            save_config_callback=None,
            parser_class=_Parser,
            parser_kwargs={"prog": "texture-lightning", self.command: {"description": _ABOUT}},
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            args=[self.command, *DEFAULT_DATA, *rest],
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        # A parser takes a while to build, and `weights_only` must not be switched off.
        hidden = {"ckpt_path", "weights_only", "verbose"}
        return {self.command: super().subcommands()[self.command] | hidden}

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--ckpt_path", type=str | None, help=_CHECKPOINT_HELP)
        parser.add_argument("--seed_everything", type=NonNegativeInt, default=0, help="The seed.")

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
        parser.add_lightning_class_args(TextureModule, "model")
        parser.add_lightning_class_args(MicrographDataModule, "data", subclass_mode=True)
        parser.add_lightning_class_args(Baselines, "baselines")
        parser.add_lightning_class_args(Patience, "early_stopping")

    def _parse_ckpt_path(self) -> None:
        """The checkpoint's settings came first, so that the user's own can't be overridden."""

    def before_instantiate_classes(self) -> None:
        if self.checkpoint is None and (self.command != "fit" or self.config["fit.ckpt_path"]):
            raise InputError(
                f"{self.command} needs a trained model, named on the command line: "
                "add --ckpt_path RUN/best.ckpt."
            )
        if self.command == "fit" and self.checkpoint and "optimizer_states" not in self.checkpoint:
            raise InputError(
                f"{self.checkpoint_path} has no training state. Resume from last.ckpt."
            )

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init[self.command]["trainer"].as_dict()
        if self.checkpoint is None:
            self.folder = new_folder(Path(given["default_root_dir"] or "checkpoints"))
        elif self.command == "fit":
            self.folder = self.checkpoint_path.parent
        else:
            parent = given["default_root_dir"] or self.checkpoint_path.parent
            self.folder = new_folder(Path(parent), f"{self.command}_")
        logger = given["logger"]
        if logger in (None, True):
            # Ctrl-C can cost the writer thread a wake-up, and the exit then waits for its timer.
            logger = TensorBoardLogger(
                self.folder, name="", version="", default_hp_metric=False, flush_secs=2
            )
        extra = given["callbacks"] or []
        callbacks = [*(extra if isinstance(extra, list) else [extra])]
        callbacks += [_EveryProcess(), RunFiles(self.folder), SampleTiles(), Results(self.folder)]
        options = trainer_options(given) | {"enable_checkpointing": True}
        callbacks.append(BestAndLast(self.folder))
        try:
            return super().instantiate_trainer(logger=logger, callbacks=callbacks, **options)
        except ValueError as error:
            raise MisconfigurationException(error) from error

    def after_instantiate_classes(self) -> None:
        """Meet every fault in the input now, before other processes start or a folder is made."""
        dumped = self.parser.dump(self.config, skip_none=False)
        settings = yaml.safe_load(dumped)[self.command]
        settings["data"] = self.datamodule.as_component()
        if Path(weights := settings["model"]["weights"]).is_file():
            settings["model"]["weights"] = str(Path(weights).absolute())
        self.model.settings = {key: settings[key] for key in settings if key != "ckpt_path"}
        if self.checkpoint is None:
            self.model.build(ModelCard.of(self.datamodule.data))
            if self.model.closed_form:
                log.info("The head is solved in closed form, with no epochs and no augmentation.")
            else:
                augmented = self.datamodule.dataset("train", augmented=True)
                for view in range(_TRIAL_VIEWS):
                    augmented[0, view]
            return
        refuse_changes(self.stored, settings, self.command == "fit")
        parts: dict[str, Any] = {"fit": "train", "validate": "val", "test": "test"}
        trained_with = self.stored.get("data", {}).get("init_args", {})
        self.datamodule.restore(self.card, trained_with, parts[self.command])
        self.model.on_load_checkpoint(self.checkpoint)
        self.checkpoint.clear()  # Lightning loads its own copy

    def fit(self, **options: Any) -> None:
        log.info(f"Run folder: {self.folder}")
        self.trainer.fit(**options, ckpt_path=self.checkpoint_path, weights_only=True)
        if (self.folder / BEST).exists() or self.trainer.world_size > 1:
            self._validate_best()
        elif not self.trainer.global_step:
            raise InputError("No step was taken, so nothing was saved. Raise the trainer's limits.")

    def validate(self, **options: Any) -> None:
        self.trainer.validate(
            **options, ckpt_path=self.checkpoint_path, verbose=False, weights_only=True
        )

    def test(self, **options: Any) -> None:
        self.trainer.test(
            **options, ckpt_path=self.checkpoint_path, verbose=False, weights_only=True
        )

    def _validate_best(self) -> None:
        # Only the first rank need see the run's folder.
        first = self.trainer.is_global_zero
        best = load_checkpoint(self.folder / BEST)[0] if first else None
        best = self.trainer.strategy.broadcast(best)
        self.model.on_load_checkpoint(best)  # type: ignore[arg-type]
        self.model.load_state_dict(best["state_dict"])  # type: ignore[index]
        self.trainer.validate(self.model, datamodule=self.datamodule, verbose=False)


def main(arguments: list[str]) -> None:
    """Run `fit`, `validate` or `test`."""
    quieten_lightning()
    keep_freed_memory()
    try:
        TextureCLI(arguments)
    except MisconfigurationException as error:
        raise InputError(f"Correct the trainer's settings: {error}") from error
    except SIGTERMException:
        raise SystemExit(143) from None
