"""Trains a pixel head on sampled pixels, and counts its errors on images that it didn't see."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from texture_lightning.data.labelled_views import UNLABELLED
from texture_lightning.errors import InputError
from texture_lightning.hardware import autocast, float_precision
from texture_lightning.networks.pixel_network import PixelHead
from texture_lightning.networks.pixel_samples import PixelSamples

STEPS = 1000
_BATCH, _DROPOUT_GROUPS, _DROPOUT = 512, 16, 0.5
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 1.0
_STATISTICS_ROWS, _PREDICTION_ROWS = 8192, 4096
_FULL_WEIGHT_WIDTH = 384


def train_head(
    head: PixelHead,
    samples: PixelSamples,
    precision: str,
    images: Sequence[int] | None = None,
    steps: int = STEPS,
    seed: int = 0,
) -> None:
    """Train `head` afresh, in place and on its own device.

    Args:
        head: Whatever it has learnt before is forgotten.
        samples: From `sample_pixels`.
        precision: As `hardware.autocast` takes it.
        images: Indices of the images to learn from. None means all.
        steps: How many batches it sees.
        seed: Decides the first weights, the batches and the dropout.
    """
    chosen = torch.ones_like(samples.images, dtype=torch.bool)
    if images is not None:
        chosen = torch.isin(samples.images, torch.tensor(list(images)))
    rows = torch.where(chosen & (samples.labels >= 0))[0]
    if not len(rows):
        raise InputError("No pixel of the training masks has a class. Label some of each class.")
    generator, device = torch.Generator().manual_seed(seed), head.mean.device
    some = rows[torch.randperm(len(rows), generator=generator)[:_STATISTICS_ROWS]]
    _initialise(head, samples.features[some].float(), generator)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, steps, pct_start=0.1, cycle_momentum=False
    )
    for _ in range(steps):
        batch = rows[torch.randint(len(rows), (_BATCH,), generator=generator)]
        features = _features(samples, batch, device, precision).unflatten(0, (_DROPOUT_GROUPS, -1))
        # A dropout mask for every pixel would take longer to draw than the step takes.
        kept = torch.rand(_DROPOUT_GROUPS, 1, len(head.mean), generator=generator) > _DROPOUT
        with torch.enable_grad():
            with autocast(device, precision):
                logits = head(features, kept.to(device) / (1 - _DROPOUT)).flatten(0, 1)
            labels, weights = samples.labels[batch].to(device), samples.weights[batch].to(device)
            (F.cross_entropy(logits.float(), labels, reduction="none") * weights).mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    _adjust_prior(head, samples, chosen, precision)


def sampled_confusion(
    head: PixelHead, samples: PixelSamples, image: int, precision: str
) -> np.ndarray:
    """Estimate one image's (true, predicted) counts of labelled pixels, without mapping it."""
    rows = torch.where((samples.images == image) & (samples.labels >= 0) & (samples.areas > 0))[0]
    n = head.n_classes
    cells = n * samples.labels[rows] + _logits(head, samples, rows, precision).argmax(1)
    return np.bincount(cells, samples.areas[rows], n * n).reshape(n, n)


def _features(samples: PixelSamples, rows: Tensor, device: torch.device, precision: str) -> Tensor:
    features = samples.features.index_select(0, rows).to(device)
    return features if float_precision(device, precision) == "bf16-mixed" else features.float()


@torch.no_grad()
def _logits(head: PixelHead, samples: PixelSamples, rows: Tensor, precision: str) -> Tensor:
    device, parts = head.mean.device, rows.split(_PREDICTION_ROWS)
    with autocast(device, precision):
        logits = [head(_features(samples, part, device, precision)) for part in parts]
    return torch.cat(logits).float().cpu()


@torch.no_grad()
def _initialise(head: PixelHead, features: Tensor, generator: torch.Generator) -> None:
    # Each map gets the same total variance, or the wide, coarse ones would drown the filters.
    scales = [
        (_FULL_WEIGHT_WIDTH / len(deviations)) ** 0.5 / (deviations + deviations.mean() / 10 + 1e-6)
        for deviations in features.std(0, correction=0).split(head.widths)
    ]
    head.scale.copy_(torch.cat(scales))
    head.mean.copy_(features.mean(0).bfloat16())  # so that both precisions subtract the same
    for layer in head.hidden, head.output:
        draws = 2 * torch.rand(layer.weight.shape, generator=generator) - 1
        layer.weight.copy_(draws / layer.in_features**0.5)
        layer.bias.zero_()


@torch.no_grad()
def _adjust_prior(head: PixelHead, samples: PixelSamples, chosen: Tensor, precision: str) -> None:
    """Shift the logits from the classes' shares of the labels to their shares of the images.

    People draw about as much on a rare class as on a common one, so it would be mapped too often.
    Its share of the unlabelled pixels is taken from the head's own probabilities. That is one round
    of Saerens, Latinne and Decaestecker's method; more rounds can make a rare class vanish.
    """
    unknown = torch.where(chosen & (samples.labels == UNLABELLED))[0]
    if not len(unknown):
        return
    known = chosen & (samples.labels >= 0)
    trained, labelled = (
        torch.bincount(samples.labels[known], amounts[known], head.n_classes)
        for amounts in (samples.weights, samples.areas)
    )
    shares = _logits(head, samples, unknown, precision).softmax(1)
    areas = labelled + samples.areas[unknown] @ shares
    ratios = (areas / areas.sum()) / (trained / trained.sum())
    head.output.bias.add_(torch.where(trained > 0, ratios.log(), 0).to(head.mean.device))
