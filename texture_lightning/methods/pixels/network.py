"""The default model of masks: frozen features and a small head, which may then be fine-tuned."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from texture_lightning.data.cache import content_key
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.pixel_labels import class_mask
from texture_lightning.data.splitting.folds import ALWAYS_TRAINING, assign_folds
from texture_lightning.data.splitting.groups import Level, can_hold_out_specimens, groups_at
from texture_lightning.data.task import Task
from texture_lightning.evaluation.map_scores import is_whole
from texture_lightning.hardware import inference_precision
from texture_lightning.methods.pixels.base import PixelMethod
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.networks.catalogue import build_backbone
from texture_lightning.networks.inference import encoder_key
from texture_lightning.networks.pixel_network import PixelNetwork
from texture_lightning.networks.pixel_samples import VIEWS, PixelSamples, sample_pixels
from texture_lightning.networks.pixel_training import STEPS, sampled_confusion, train_head
from texture_lightning.networks.sliding_window import map_classes

_INNER_FOLDS = 3
# The default's patches are too coarse for outlines, which this network's first stages add.
_COMPANION, _COMPANION_DEPTH = "resnet18", 7


def build_pixel_network(
    settings: ModelSettings, n_classes: int, window: int, empty: bool = False
) -> PixelNetwork:
    """Build the network that `settings` choose. An `empty` one fetches no weights."""
    is_default = settings.backbone == ModelSettings.backbone
    depths = {settings.backbone: settings.depth}
    if settings.depth == "auto":
        depths[settings.backbone] = ModelSettings().kept_blocks if is_default else None
    if is_default and settings.weights in ("pretrained", "random"):
        depths[_COMPANION] = _COMPANION_DEPTH
    weights: Any = None if empty else settings.weights
    backbones = [build_backbone(name, weights, (window,) * 2, n) for name, n in depths.items()]  # type: ignore[arg-type]
    return PixelNetwork(backbones, n_classes, window, settings.freeze)


class FrozenPixelNetwork(PixelMethod):
    """Trains the head alone, on pixels that are sampled once."""

    def __init__(self, network: PixelNetwork, task: Task, settings: ModelSettings) -> None:
        super().__init__(task)
        self.network, self.settings, self._key = network, settings, ""
        network.encoders[0].fixed_statistics = True
        network.head.requires_grad_(not self.closed_form)
        self.unused.requires_grad_(self.closed_form)
        self.train()

    def run_in(self, precision: str | None, device: torch.device) -> None:
        in_integers = self.settings.quantize and self.closed_form
        self.to(device).precision = precision or inference_precision(device, in_integers)
        self._key = ""

    def forward(self, windows: Tensor, pixel_sizes: Tensor | None = None) -> Tensor:
        return self.network(windows)

    def fit(self, data: LabelledImages, deploy: bool = True) -> Level | None:
        images, ids = data.images, data.split.ids("train").tolist()
        samples = sample_pixels(
            self.network,
            [images.image(row) for row in ids],
            [class_mask(images, row) for row in ids],
            self.precision,
            VIEWS if self.settings.degraded_views else 0,
            data.seed,
            images.cache,
            self._backbones_key(),
        )
        head = self.network.head.requires_grad_(True)
        level = self._measure_errors(samples, data) if deploy and self.closed_form else None
        train_head(head, samples, self.precision, steps=STEPS, seed=data.seed)
        head.requires_grad_(not self.closed_form)
        return level

    def classify(self, image: np.ndarray) -> np.ndarray:
        return map_classes(self.network, image, self.precision)

    def state_key(self) -> str:
        head = (tensor.cpu().numpy() for tensor in self.network.head.state_dict().values())
        return content_key(self._backbones_key(), *head)

    def cache_key(self) -> Any:
        return self._backbones_key(), self.settings

    def _backbones_key(self) -> str:
        # Hashing the weights takes a fifth as long as mapping a micrograph.
        if not (self._key and self.closed_form):
            keys = [encoder_key(encoder, self.precision) for encoder in self.network.encoders]
            self._key = content_key(self.network.window, keys)
        return self._key

    def _measure_errors(self, samples: PixelSamples, data: LabelledImages) -> Level | None:
        """Train the head without each of a few folds, and note how far their fractions are off."""
        tiles, head = data.images.table.iloc[data.split.ids("train")], self.network.head
        named = (tiles["specimen"] != "").all() and can_hold_out_specimens(tiles)
        level: Level = "specimen" if named else "micrograph"
        folds = assign_folds(tiles, level, _INNER_FOLDS, np.random.default_rng(data.seed))
        labelled, valid = (
            np.bincount(samples.images, samples.areas * kept, len(tiles))
            for kept in (samples.labels >= 0, 1)
        )
        tested, confusions = is_whole(labelled / valid) & (folds != ALWAYS_TRAINING), {}
        for fold in np.unique(folds[tested]):
            others = np.flatnonzero(folds != fold).tolist()
            train_head(head, samples, self.precision, others, STEPS, data.seed)
            for image in np.flatnonzero(tested & (folds == fold)).tolist():
                confusions[image] = sampled_confusion(head, samples, image, self.precision)
        groups = groups_at(tiles, level)[list(confusions)]
        self.note_errors(np.array(list(confusions.values())), groups)
        return level if confusions else None


class FineTunedPixelNetwork(FrozenPixelNetwork):
    """After `fit`, a Trainer goes on with the head and the blocks that aren't frozen."""

    @property
    def closed_form(self) -> bool:
        return False

    def step(self, windows: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and classes of the labelled pixels in a `WindowDataset`'s batch."""
        logits = self.network.head(self.network.features_at(windows, targets[..., :2]))
        return logits.flatten(0, 1).float(), targets[..., 2].flatten()

    def loss(self, raw: Tensor, targets: Tensor) -> Tensor:
        """Return the mean loss of what `step` gave."""
        return F.cross_entropy(raw, targets)

    def calibrate(
        self, fractions: np.ndarray, data: LabelledImages, ids: np.ndarray
    ) -> Level | None:
        """Note the errors on validation images; return their level, if any has a whole mask."""
        counts, level = self.outputs(fractions, data.images, ids).confusions, data.split.val_level
        whole = is_whole(counts[:, 1:].sum(axis=(1, 2)) / counts.sum(axis=(1, 2)))
        self.note_errors(counts[whole, 1:], groups_at(data.images.table, level)[ids[whole]])
        return level if whole.any() else None
