"""Defaults that depend on the machine."""

import ctypes
import platform
from contextlib import AbstractContextManager
from typing import Literal

import torch

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
_HALF_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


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


def autocast(device: torch.device, precision: str) -> AbstractContextManager:
    """Compute in `precision`. "32-true" also switches off an enclosing autocast."""
    half = _HALF_TYPES.get(precision)
    return torch.autocast(device.type, half, enabled=half is not None)


def keep_freed_memory() -> None:
    """Stop glibc from unmapping activations after each step, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**30)
