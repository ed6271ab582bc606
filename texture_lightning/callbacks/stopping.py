"""Early stopping that stays stopped."""

from typing import Any, Literal

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping

from texture_lightning.errors import InputError


class Patience(EarlyStopping):
    """Stops training once a validation score has stopped improving.

    Args:
        patience: Epochs without improvement to wait.
        min_delta: The least change that counts as improvement.
        monitor: The score.
        mode: Whether that should be low or high; null suits the score.
    """

    def __init__(
        self,
        patience: int = 8,
        min_delta: float = 0.0,
        monitor: Literal["val/loss", "val/accuracy", "val/macro_f1", "val/mae"] = "val/loss",
        mode: Literal["min", "max"] | None = None,
    ) -> None:
        mode = mode or ("min" if monitor in ("val/loss", "val/mae") else "max")
        super().__init__(
            monitor, min_delta, patience, mode=mode, strict=False, check_on_train_epoch_end=False
        )

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if (
            self.monitor != "val/loss"
            and (self.monitor == "val/mae") != pl_module.card.task.numeric
        ):
            raise InputError(f"This target has no {self.monitor}. Change early_stopping.monitor.")
        # A run that was killed after its last epoch would otherwise resume for one more.
        trainer.should_stop |= self.wait_count >= max(self.patience, 1)
