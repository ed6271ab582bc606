"""The one LightningModule."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_f1_score
from torchmetrics.functional.regression import mean_absolute_error

from texture_lightning.checkpoint import ModelCard, build_network, load_checkpoint
from texture_lightning.components import Component
from texture_lightning.data.dataset import Batch
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.splitting.splits import Part
from texture_lightning.descriptors.extraction import extract
from texture_lightning.descriptors.network import encoder_extractor
from texture_lightning.errors import InputError
from texture_lightning.evaluation.closed_form import (
    ClassWeighting,
    calibrate,
    class_weights,
    fit_head,
    head_outputs,
    learn_familiar,
    raw_outputs,
)
from texture_lightning.evaluation.predictions import Outputs
from texture_lightning.networks.catalogue import check_backbone
from texture_lightning.networks.encoder import Freeze
from texture_lightning.networks.pooling import PoolingName
from texture_lightning.networks.prefix_memo import PrefixMemo
from texture_lightning.networks.texture_network import TextureNetwork
from texture_lightning.optimisation import build_optimisation
from texture_lightning.ranks import gather
from texture_lightning.stored_settings import require_trusted


@dataclass(frozen=True)
class Evaluation:
    """The latest pass over validation or test tiles: each tile once, from all ranks."""

    part: Part
    ids: np.ndarray
    features: np.ndarray
    outputs: Outputs


class TextureModule(LightningModule):
    """A pretrained backbone, texture pooling and a linear head. The defaults are recommended.

    Args:
        backbone: alexnet, vgg19, googlenet, resnet18, resnet50, mobilenet_v2, efficientnet_b0,
            shufflenet_v2, dinov2_small, or any timm model.
        weights: pretrained, random, or a file with the backbone's state dict.
        freeze: all, partial (all but the last two blocks), none, or how many leading blocks.
        pooling: How the backbone's maps become one vector.
        solve_head: Solve the head in closed form before any training, and keep the BatchNorm
            statistics it was solved with. Otherwise it starts at random, as in the first paper.
        class_weighting: Whether each class counts the same, or each tile.
        learning_rate: For whatever is trained by gradient; 3e-5 if not given.
        optimizer: A torch optimiser's class_path and init_args; Adam if not given.
        scheduler: A torch scheduler's class_path and init_args, stepped each epoch.
        views: Augmented views of each tile when leading blocks are frozen, which then run once
            for each. Null gives a new view each epoch.
    """

    network: TextureNetwork
    card: ModelCard
    evaluation: Evaluation

    def __init__(
        self,
        backbone: str = "dinov2_small",
        weights: str = "pretrained",
        freeze: Freeze = "all",
        pooling: PoolingName = "multi-depth",
        solve_head: bool = True,
        class_weighting: ClassWeighting = "balanced",
        learning_rate: float | None = None,
        optimizer: Component | None = None,
        scheduler: Component | None = None,
        views: int | None = 4,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        for key in ("backbone", "weights", "freeze", "pooling"):
            if self.hparams[key] is None:
                raise InputError(f"--model.{key} can't be null. Give a value, or drop it.")
        check_backbone(backbone)
        self._optimisation = optimizer, scheduler, learning_rate
        build_optimisation([nn.Parameter()], *self._optimisation)  # a typo shouldn't wait
        if views is not None and views < 1:
            raise InputError(f"--model.views is {views}. Use 1 or more, or null.")
        self.settings: dict[str, Any] = {}
        self._restored = False
        self._memo = PrefixMemo()
        self._trained: list[tuple[Tensor, Tensor]] = []
        self._seen: list[tuple[np.ndarray, np.ndarray]] = []

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """As Lightning's, but an optimiser from outside torch must be passed again."""
        stored = load_checkpoint(checkpoint_path)[0]["hyper_parameters"]
        require_trusted(stored, checkpoint_path, kwargs)
        kwargs["weights_only"] = True
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    @property
    def data(self) -> LabelledImages:
        return self.trainer.datamodule.data  # type: ignore[attr-defined]

    @property
    def closed_form(self) -> bool:
        """Whether solving the head leaves nothing to learn."""
        return self.hparams["solve_head"] and not self.network.encoder.learns

    @property
    def n_views(self) -> int | None:
        """How many views of a tile training cycles through, if it reuses a frozen prefix."""
        return self.hparams["views"] if self.network.encoder.n_frozen else None

    def build(self, card: ModelCard, weights: str | None = None) -> None:
        """Create the network for the data that `card` describes."""
        self.card = card
        self.network = build_network(self.hparams, card, weights or self.hparams["weights"])
        # Random weights have no statistics worth keeping, nor features worth solving a head on.
        from_scratch = self.hparams["weights"] == "random" and self.network.encoder.learns
        self.network.encoder.fixed_statistics = self.hparams["solve_head"] and not from_scratch
        self.network.train()

    def solve(self, data: LabelledImages, precision: str) -> None:
        """Fit the head to the training tiles, in closed form."""
        extractor = encoder_extractor(self.network.encoder, precision)
        weighting = self.hparams["class_weighting"]
        self.card.calibrated_on = fit_head(self.network.head, extractor, data, weighting)

    def forward(self, tiles: Tensor) -> Tensor:
        return self.network(tiles)

    def setup(self, stage: str) -> None:
        if not hasattr(self, "network"):
            self.build(ModelCard.of(self.data))
        strategy = self.trainer.strategy
        if isinstance(strategy, DDPStrategy) and len(self.network.encoder.backbone.blocks) == 1:
            # A model that is used whole keeps head weights that the pooling may never reach.
            strategy._ddp_kwargs["find_unused_parameters"] = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.card.entries(), settings=self.settings)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        card = ModelCard.read(checkpoint)
        if hasattr(self, "network") and _same_shape(card, self.card):
            self.card = card
        else:
            self.build(card, "random")
        self.settings = self.settings or checkpoint["settings"]
        self._restored, self._memo = True, PrefixMemo()

    def configure_optimizers(self) -> Any:
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        fused = not self.trainer.gradient_clip_val  # Lightning can't clip a fused optimiser
        optimizer, scheduler = build_optimisation(trainable, *self._optimisation, fused)
        if self.closed_form:
            # Lightning writes no checkpoint without a step, so one is taken that changes nothing.
            return torch.optim.SGD(trainable, lr=0)
        if scheduler is None:
            return optimizer
        return [optimizer], [{"scheduler": scheduler, "monitor": "val/loss", "strict": False}]

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """Left to `on_train_epoch_end`: Lightning steps a plateau after the checkpoint is saved."""

    def on_fit_start(self) -> None:
        data = self.data
        if self.closed_form:
            # Limits that are meant for epochs of training would refuse or skip its one step.
            self.trainer.fit_loop.max_epochs = 1
            self.trainer.limit_train_batches = self.trainer.val_check_interval = 1.0
        if self._restored:
            return
        if self.network.encoder.fixed_statistics:
            self.solve(data, self.trainer.precision)
        elif data.task.numeric:
            trained = data.train_targets
            self.network.head.assign(target_centre=trained.mean(), target_scale=trained.std() or 1)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        # Dropout then depends on the step alone, so a resumed run repeats it.
        entropy = np.random.SeedSequence([self.data.seed, self.global_step, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        raw = self.network.head.raw(self._features(batch))
        self._trained.append((raw.detach(), batch.targets))
        return self._loss(raw, batch.targets)

    def on_train_epoch_end(self) -> None:
        if self._trained:
            own = [torch.cat(parts).cpu() for parts in zip(*self._trained, strict=True)]
            self._log_scores("train", *map(torch.cat, zip(*gather(own), strict=True)))
            self._trained = []
        scheduler: Any = self.lr_schedulers()
        if isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step(self.trainer.callback_metrics.get("val/loss", np.inf))
        elif scheduler is not None:
            scheduler.step()

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        # A frozen encoder's features come from the cache instead, all at once.
        if self.network.encoder.learns:
            self._seen.append((batch.ids.cpu().numpy(), self._features(batch).cpu().numpy()))

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self._evaluate("val")

    def on_test_epoch_end(self) -> None:
        self._evaluate("test")

    def _features(self, batch: Batch) -> Tensor:
        encoder = self.network.encoder
        if self.n_views is None or self.trainer.state.fn != "fit":
            return encoder(batch.tiles)
        keys = list(zip(batch.ids.tolist(), batch.views.tolist(), strict=True))
        return encoder.suffix(self._memo.fetch(keys, batch.tiles, encoder.prefix))

    def _evaluate(self, part: Part) -> None:
        data, head = self.data, self.network.head
        if self.network.encoder.learns:
            seen = [batch for rank in gather(self._seen) for batch in rank]
            ids, features = map(np.concatenate, zip(*seen, strict=True))
            # The distributed sampler pads with repeats.
            ids, first = np.unique(ids, return_index=True)
            features, self._seen = features[first], []
        else:
            ids = data.split.ids(part)
            extractor = encoder_extractor(self.network.encoder, self.trainer.precision)
            features = extract(data.images, extractor, ids)
        raw = raw_outputs(head, features)
        self._log_scores(part, raw, torch.tensor(data.targets[ids]))
        if self.trainer.state.fn == "fit" and not self.closed_form:
            rows, level = data.images.table.iloc[ids], data.split.val_level
            calibrate(head, raw.cpu().numpy(), rows, data.task, level)
            learn_familiar(head, features, rows, level)
            self.card.calibrated_on = level
        self.evaluation = Evaluation(part, ids, features, head_outputs(head, features, data.task))

    def _log_scores(self, part: Part, raw: Tensor, targets: Tensor) -> None:
        """Log an epoch's curves from all ranks' rows. Scoring each step would slow it."""
        raw, targets = raw.to(self.device), targets.to(self.device)
        loss = self._loss(raw, targets)
        if self.trainer.state.fn == "fit" and not loss.isfinite():
            raise InputError("The training loss isn't finite. Lower --model.learning_rate.")
        # The pass that follows training would otherwise add the best epoch to the curves' end.
        to_logger = self.trainer.state.fn != "validate" and self.logger is not None
        # With `sync_dist`, the first rank's progress bar would start a reduction and hang the rest.
        self.log(f"{part}/loss", loss, prog_bar=True, logger=to_logger)
        for name, value in self._metrics(raw, targets).items():
            self.log(f"{part}/{name}", value, logger=to_logger)

    def _loss(self, raw: Tensor, targets: Tensor) -> Tensor:
        data, head = self.data, self.network.head
        if data.task.numeric:
            return F.mse_loss(raw[:, 0], (targets - head.target_centre) / head.target_scale)
        weights = class_weights(data.train_targets, data.task, self.hparams["class_weighting"])
        return F.cross_entropy(raw, targets, torch.from_numpy(weights).to(raw))

    def _metrics(self, raw: Tensor, targets: Tensor) -> dict[str, Tensor]:
        task, head = self.card.task, self.network.head
        if not task.numeric:
            return {
                "accuracy": multiclass_accuracy(raw, targets, task.n_outputs, average="micro"),
                "macro_f1": multiclass_f1_score(raw, targets, task.n_outputs),
            }
        values = head.calibrated(raw)[:, 0]
        pair = (values.exp(), targets.exp()) if task.log_target else (values, targets)
        return {"mae": mean_absolute_error(*pair)}


def _same_shape(one: ModelCard, other: ModelCard) -> bool:
    return (one.task, one.preparation) == (other.task, other.preparation)
