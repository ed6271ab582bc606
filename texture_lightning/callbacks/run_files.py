"""The files that let a run be repeated and checked."""

from itertools import count
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer

from texture_lightning.data.splitting.record import record_split, split_table
from texture_lightning.data.tables.write import write_csv
from texture_lightning.files import PARTIAL_SUFFIX, write_yaml
from texture_lightning.outputs import Output
from texture_lightning.report.contact_sheet import CONTACT_SHEET, write_contact_sheet


class RunFiles(Callback):
    """Writes `config.yaml`, `split.csv` and the contact sheet before any work starts.

    A resumed run keeps them, and adds its own settings as `config_resumed_1.yaml` and so on.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if not trainer.is_global_zero or (stage != "fit" and (self.folder / "split.csv").exists()):
            return
        for left_by_a_kill in self.folder.glob(f".*.ckpt.*{PARTIAL_SUFFIX}"):
            left_by_a_kill.unlink()
        names = (f"config_resumed_{n}.yaml" if n else "config.yaml" for n in count())
        write_yaml(
            pl_module.settings, next(p for n in names if not (p := self.folder / n).exists())
        )
        if not (self.folder / "split.csv").exists():
            data = trainer.datamodule.data  # type: ignore[attr-defined]
            with Output(self.folder, [CONTACT_SHEET]).writing() as scratch:
                write_contact_sheet(data.images, scratch / CONTACT_SHEET)
            write_csv(split_table(record_split(data.images, data.split)), self.folder / "split.csv")
