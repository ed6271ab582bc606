"""The files that let a run be repeated."""

from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch import Callback, Trainer

from texture_lightning.data.splitting.record import record_split, split_table
from texture_lightning.data.tables.write import write_csv
from texture_lightning.files import PARTIAL_SUFFIX, atomic_path


class RunFiles(Callback):
    """Writes `config.yaml` and `split.csv` before any work starts."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._written = folder, False

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if self._written or not trainer.is_global_zero:
            return
        for left_by_a_kill in self.folder.glob(f".*{PARTIAL_SUFFIX}"):
            left_by_a_kill.unlink()
        with atomic_path(self.folder / "config.yaml") as scratch:
            scratch.write_text(yaml.safe_dump(pl_module.settings, sort_keys=False))
        data = pl_module.data
        write_csv(split_table(record_split(data.images, data.split)), self.folder / "split.csv")
        self._written = True
