"""Defaults that depend on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, get_args

import torch
from torch.backends.cpu import get_cpu_capability

from texture_lightning.data.names import counted
from texture_lightning.errors import InputError

Accelerator = Literal["auto", "cpu", "gpu", "cuda", "mps"]
TrainingPrecision = Literal["32-true", "bf16-mixed", "16-mixed"]
Precision = Literal[TrainingPrecision, "int8"]
int8_enabled = ContextVar("int8_enabled", default=False)
_HALF_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def choose_device(accelerator: object = "auto", devices: object = 1) -> torch.device:
    """Return the kind of device that Lightning would run on.

    Raises:
        InputError: If the machine lacks that `accelerator`, or has fewer than `devices` of it.
    """
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if accelerator in ("gpu", "cuda", "mps") and not (gpu and accelerator in ("gpu", gpu.type)):
        raise InputError(
            f"The accelerator is {accelerator}, but torch finds no such GPU here. Use "
            f"{gpu.type if gpu else 'cpu'} or auto, or install a build of torch for your GPU."
        )
    if accelerator == "cpu" or gpu is None:
        return torch.device("cpu")
    if isinstance(devices, int) and devices > (count := torch.accelerator.device_count()):
        raise InputError(
            f"{devices} devices were asked for, but this machine has {counted(count, 'GPU')}. "
            f"Ask for {count}, or set the accelerator to cpu."
        )
    return gpu


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy a tensor to `device`, without waiting for it where that is safe."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def keep_float32_exact(device: torch.device) -> None:
    """Stop cuDNN from rounding float32 inputs to TF32, which a CPU or ONNX wouldn't match."""
    if device.type == "cuda":
        torch.backends.cudnn.allow_tf32 = False


def best_precision(device: torch.device) -> TrainingPrecision:
    """Return the fastest floating-point type. Where 16 bits are emulated, they are slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bf16-mixed" if native else "16-mixed"
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    # ATEN_CPU_CAPABILITY can hold torch to fewer instructions than the processor has.
    return "bf16-mixed" if native and get_cpu_capability() == "AVX512" else "32-true"


def inference_precision(device: torch.device, quantize: bool = True) -> Precision:
    """Return a frozen network's fastest precision: with `quantize`, int8 on a CPU with AVX2."""
    x86 = quantize and device.type == "cpu" and get_cpu_capability() in ("AVX2", "AVX512")
    return "int8" if x86 and torch.backends.mkldnn.is_available() else best_precision(device)


def float_precision(device: torch.device, precision: str) -> str:
    """Return the precision of the layers that `precision` leaves in floating point."""
    return best_precision(device) if precision == "int8" else precision


def named_precision(given: object, training: bool = True) -> str:
    """Return the full name of a precision. Only inference can use int8."""
    name = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}.get(str(given), str(given))
    option, known = (
        ("trainer.precision", TrainingPrecision) if training else ("precision", Precision)
    )
    if name not in get_args(known):
        raise InputError(f"--{option} is {given}. Use {', '.join(get_args(known))}.")
    return name


@contextmanager
def autocast(device: torch.device, precision: str) -> Iterator[None]:
    """Compute in `precision` on this thread. "32-true" also switches off an enclosing autocast.

    "int8" applies to the blocks that `accelerate` has prepared for it.
    """
    half = _HALF_TYPES.get(float_precision(device, precision))
    token = int8_enabled.set(precision == "int8")
    try:
        with torch.autocast(device.type, half, enabled=half is not None):
            yield
    finally:
        int8_enabled.reset(token)
