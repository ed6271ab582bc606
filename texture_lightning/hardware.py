"""Defaults that depend on the machine."""

from contextlib import AbstractContextManager
from typing import Literal, get_args

import torch

from texture_lightning.errors import InputError

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
_HALF_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def choose_device(accelerator: object = "auto") -> torch.device:
    """Return the device that Lightning would run on."""
    if accelerator == "cpu":
        return torch.device("cpu")
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def best_precision(device: torch.device) -> Precision:
    """Use 16 bits only where the hardware computes in them: emulated, they are slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bf16-mixed" if native else "16-mixed"
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return "bf16-mixed"
    return "32-true"


def named_precision(given: object) -> str:
    """Return the full name of one of the precisions that Lightning and this project share."""
    name = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}.get(str(given), str(given))
    if name not in get_args(Precision):
        raise InputError(f"--trainer.precision is {given}. Use {', '.join(get_args(Precision))}.")
    return name


def autocast(device: torch.device, precision: str) -> AbstractContextManager:
    """Compute in `precision`. "32-true" also switches off an enclosing autocast."""
    half = _HALF_TYPES.get(precision)
    return torch.autocast(device.type, half, enabled=half is not None)
