"""The best and the last epoch, written so that a kill at any moment loses neither."""

import math
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from texture_lightning.checkpoint.file import write_checkpoint

BEST, LAST = "best.ckpt", "last.ckpt"


class AtomicCheckpointIO(TorchCheckpointIO):
    """Renames in place. Lightning's own copies across disks, which a kill cuts short."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))


class BestAndLast(Checkpoint):
    """Keeps the epoch of least validation loss, and the latest one to resume from.

    Unlike `ModelCheckpoint`, it remembers the best loss after the folder has been moved.
    """

    def __init__(self, folder: Path, keep_last: bool = True) -> None:
        self.folder, self.keep_last, self.least_loss = folder, keep_last, math.inf

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        loss = float(trainer.callback_metrics.get("val/loss", math.inf))
        if loss < self.least_loss or math.isinf(self.least_loss):
            self.least_loss = loss
            trainer.save_checkpoint(self.folder / BEST, weights_only=True)
        if self.keep_last:
            trainer.save_checkpoint(self.folder / LAST, weights_only=False)

    def state_dict(self) -> dict[str, Any]:
        return {"least_loss": self.least_loss}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # A last.ckpt that was copied on its own has no best.ckpt to beat.
        self.least_loss = state_dict["least_loss"] if (self.folder / BEST).exists() else math.inf
