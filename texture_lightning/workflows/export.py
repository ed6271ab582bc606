"""`export`: a checkpoint as an ONNX model."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from texture_lightning.console import log
from texture_lightning.errors import InputError
from texture_lightning.methods.network import NetworkMethod
from texture_lightning.outputs import Output
from texture_lightning.predictor import Predictor

_TOLERANCE = 1e-3


class _Deployed(nn.Module):
    """Gives each tile's prediction, and the prediction of all the tiles as one micrograph."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.network, self.task = predictor.method, predictor.card.task

    def forward(self, tiles: Tensor, pixel_size: Tensor) -> tuple[Tensor, Tensor]:
        values = self.network(tiles, pixel_size.expand(tiles.shape[0]))
        return self._prediction(values), self._prediction(values.mean(dim=0))

    def _prediction(self, values: Tensor) -> Tensor:
        if not self.task.numeric:
            return values.softmax(dim=-1)
        if self.task.log_target:
            return values.exp()
        return values.clamp(min=0) if self.task.non_negative else values


def export(ckpt_path: str | Path, out: str | Path = "model.onnx") -> Path:
    """Write a checkpoint as an ONNX model, after checking that the two agree.

    Args:
        ckpt_path: A run's best.ckpt, or the final.ckpt of compare.
        out: The file to write. An earlier one moves to a subfolder.
    """
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise InputError("export needs more packages: pip install onnx onnxruntime onnxscript")
    if (out := Path(out)).suffix.lower() != ".onnx":
        raise InputError(f"--out is {out}. Name a .onnx file.")
    output = Output(out.parent, [out.name])
    import onnxruntime
    from onnxscript import ir
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    predictor = Predictor(ckpt_path, "cpu", "32-true")
    if predictor.card.task.reference:
        raise InputError(f"{ckpt_path} is a reference model, which has no ONNX form. Use predict.")
    if not isinstance(predictor.method, NetworkMethod):
        raise InputError(
            f"{ckpt_path} holds a descriptor or a model of masks, which has no ONNX form. Use "
            "predict, or save a network of whole images with compare --final recommended."
        )
    model, card = _Deployed(predictor).eval(), predictor.card
    side = card.preparation.tile_size or 0
    shape = 3, side, side, 3 if card.preparation.colour else 1
    tiles = torch.from_numpy(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    size = torch.tensor(card.pixel_sizes[:1] or [1.0])
    with _quiet_exporter():
        program = torch.onnx.export(
            model,
            (tiles[:2].clone(), size),
            input_names=["tiles", "pixel_size"],
            output_names=["per_tile", "micrograph"],
            dynamic_shapes=({0: torch.export.Dim("n")}, None),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces name this machine's folders
    # An input that is also an initializer may be left out.
    optional, unknown = program.model.graph.inputs[1], card.preparation.resample_to or np.nan
    optional.const_value = ir.tensor(np.array([unknown], np.float32), name=optional.name)
    program.model.graph.register_initializer(optional)
    program.model.metadata_props.update(
        class_names=json.dumps(card.task.class_names),
        preparation=json.dumps(asdict(card.preparation)),
    )
    content = program.model_proto.SerializeToString()
    quiet = onnxruntime.SessionOptions()
    quiet.log_severity_level = 3
    inputs = {"tiles": tiles.numpy(), "pixel_size": size.numpy()}
    exported = onnxruntime.InferenceSession(content, quiet).run(None, inputs)[0]
    if not np.allclose(exported, model(tiles, size)[0], _TOLERANCE, _TOLERANCE):
        raise InputError(
            f"The ONNX form of {ckpt_path} disagrees with it, so nothing was written. "
            "Use predict, or train another backbone."
        )
    with output.writing() as folder:
        (folder / out.name).write_bytes(content)
    log.info(f"Wrote {out}. Its input is uint8 tiles shaped (n, {side}, {side}, {shape[3]}).")
    return out


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide the exporter's notes on its own internals."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
