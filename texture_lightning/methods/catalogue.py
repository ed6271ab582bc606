"""From settings to a method."""

from typing import Any

from texture_lightning.components import Component
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.task import Task
from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.network import NetworkFeatures
from texture_lightning.errors import InputError
from texture_lightning.methods.base import Method
from texture_lightning.methods.descriptor import DescriptorMethod, make_descriptor
from texture_lightning.methods.network import NetworkMethod
from texture_lightning.methods.pixels.filters import PixelClassifier
from texture_lightning.methods.pixels.network import (
    FineTunedPixelNetwork,
    FrozenPixelNetwork,
    build_pixel_network,
)
from texture_lightning.methods.reference import ReferenceMethod
from texture_lightning.methods.settings import FILTERS, ModelSettings
from texture_lightning.networks.backbone import Backbone
from texture_lightning.networks.catalogue import build_backbone, same_random_weights
from texture_lightning.networks.encoder import Encoder


def build_method(
    settings: ModelSettings,
    task: Task,
    preparation: Preparation,
    seed: int = 0,
    empty: bool = False,
) -> Method:
    """Return an unfitted method. An `empty` one fetches no weights, as a checkpoint's will come."""
    if task.per_pixel:
        return _pixel_method(settings, task, preparation, empty)
    if settings.descriptor == FILTERS:
        raise InputError(f"The descriptor {FILTERS} classifies pixels. Give --data.masks.")
    method = _classifier(settings, task, preparation, seed, empty)
    method = ReferenceMethod(method) if task.reference else method
    method.false_alarms = settings.false_alarms
    return method


def _classifier(
    settings: ModelSettings, task: Task, preparation: Preparation, seed: int, empty: bool
) -> Method:
    if settings.is_network:
        backbone = _backbone(settings, preparation, empty)
        return NetworkMethod(Encoder(backbone, settings.pooling, settings.freeze), task, settings)
    source: Descriptor | Encoder | None = None
    if settings.descriptor is not None:
        source = make_descriptor(settings.descriptor)
    precision = getattr(source, "precision", None)
    if isinstance(source, NetworkFeatures):
        # As a part of the method, its weights are saved and it sees the tiles' colour.
        source = source.encoder((preparation.tile_size or 0,) * 2, empty)
    classifier = settings.classifier or "forest"
    return DescriptorMethod(source, task, classifier, settings.trees, seed, precision)


def baseline_settings(entries: list[str | Component]) -> dict[str, dict[str, Any] | None]:
    """Name a list of baselines and give their options. `frozen` has None: it follows a network."""
    named: dict[str, dict[str, Any] | None] = {}
    for entry in entries:
        name = entry if isinstance(entry, str) else entry["class_path"].rpartition(".")[2]
        options = {"classifier": entry} if entry == "majority" else {"descriptor": entry}
        name = f"{name}_{len(named) + 1}" if name in (*named, "network") else name
        named[name] = None if entry == "frozen" else options
    return named


def frozen_baseline(network: Method, preparation: Preparation, trees: int) -> Method:
    """Return a forest on the last layer of a network's backbone, as it was before training."""
    if not isinstance(network, NetworkMethod):
        raise InputError("The model pools no backbone.")
    backbone = network.encoder.backbone
    if network.encoder.n_frozen < network.encoder.depth:
        with same_random_weights():
            backbone = _backbone(network.settings, preparation, empty=False)
    return DescriptorMethod(Encoder(backbone, "last"), network.task, "forest", trees)


def _pixel_method(
    settings: ModelSettings, task: Task, preparation: Preparation, empty: bool
) -> Method:
    if settings.is_network:
        network = build_pixel_network(settings, task.n_outputs, preparation.window or 0, empty)
        kind = FineTunedPixelNetwork if network.encoders[0].learns else FrozenPixelNetwork
        return kind(network, task, settings)
    if settings.descriptor not in (None, FILTERS):
        raise InputError(f"That descriptor describes tiles, not pixels. With masks, use {FILTERS}.")
    return PixelClassifier(task, settings.classifier or "forest", settings.trees)


def _backbone(settings: ModelSettings, preparation: Preparation, empty: bool) -> Backbone:
    side = max(settings.input_size or 0, preparation.tile_size or 0)
    weights = None if empty else settings.weights
    return build_backbone(settings.backbone, weights, (side, side), settings.kept_blocks)
