"""`fit`, `validate` and `test`: LightningCLI parses them, and a workflow runs them."""

import json

from jsonargparse.typing import NonNegativeInt
from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import SIGTERMException

from texture_lightning.callbacks.baselines import Baselines
from texture_lightning.callbacks.stopping import Patience
from texture_lightning.checkpoint.file import Checkpoint
from texture_lightning.checkpoint.settings import as_trusted, stored_settings
from texture_lightning.cli.configs import DATA_HELP, DEFAULT_DATA, option_values
from texture_lightning.datamodules import MicrographDataModule
from texture_lightning.errors import InputError
from texture_lightning.module import TextureModule
from texture_lightning.workflows.fit import run_command
from texture_lightning.workflows.options import plain
from texture_lightning.workflows.parser import PlainWords
from texture_lightning.workflows.trainer import TRAINER_DEFAULTS, quiet_lightning

_ABOUT = f"Train or score a model. {DATA_HELP} --config takes a shipped one's name too."
_CHECKPOINT_HELP = "RUN/best.ckpt to score, or RUN/last.ckpt to resume. It restores its settings."
_TRUST_HELP = "Comma-separated class paths of your own that the checkpoint may import."


class _Parser(PlainWords, LightningArgumentParser):
    pass


class TextureCLI(LightningCLI):
    """Parses the options that the three commands share."""

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--ckpt_path", type=str | None, help=_CHECKPOINT_HELP)
        parser.add_argument("--trust", type=str, default="", help=_TRUST_HELP)
        parser.add_argument("--seed_everything", type=NonNegativeInt, default=0, help="The seed.")

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
        parser.add_lightning_class_args(TextureModule, "model")
        parser.add_lightning_class_args(MicrographDataModule, "data", subclass_mode=True)
        parser.add_lightning_class_args(Baselines, "baselines")
        parser.add_lightning_class_args(Patience, "early_stopping")

    def instantiate_classes(self) -> None:
        """Left to the workflow, which does the same for Python's callers."""


@quiet_lightning()
def main(arguments: list[str]) -> None:
    """Run the command that is the first of `arguments`."""
    command, *rest = arguments
    checkpoint = None
    if paths := option_values(rest, "--ckpt_path"):
        # Its settings come first, so that the parser knows the data's class and flags override.
        checkpoint = Checkpoint.load(paths[-1])
        trusted = (
            option_values(rest, "--config"),
            as_trusted(",".join(option_values(rest, "--trust"))),
        )
        stored = stored_settings(checkpoint.settings, checkpoint.path, trusted, command)
        rest = ["--config", json.dumps(stored), *rest]
    cli = TextureCLI(
        TextureModule,
        MicrographDataModule,
        subclass_mode_data=True,
        parser_class=_Parser,
        parser_kwargs={"prog": f"texture-lightning {command}", "description": _ABOUT},
        auto_configure_optimizers=False,
        load_from_checkpoint_support=False,
        run=False,
        args=[*DEFAULT_DATA, *rest],
    )
    options = plain(cli.config)
    del options["config"]
    if options.pop("ckpt_path") and not checkpoint:
        raise InputError("Name the checkpoint on the command line: add --ckpt_path RUN/best.ckpt.")
    try:
        run_command(command, checkpoint, **options)  # type: ignore[arg-type]
    except SIGTERMException:
        raise SystemExit(143) from None
