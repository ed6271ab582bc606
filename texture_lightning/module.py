"""The one LightningModule."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_f1_score
from torchmetrics.functional.regression import mean_absolute_error

from texture_lightning.checkpoint.card import ModelCard
from texture_lightning.checkpoint.file import Checkpoint, model_entries
from texture_lightning.checkpoint.settings import Settings, as_trusted, stored_settings
from texture_lightning.console import log
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.loading import Batch
from texture_lightning.data.plain_loaders import from_loaders
from texture_lightning.data.splitting.splits import Part
from texture_lightning.errors import InputError
from texture_lightning.evaluation.predictions import Outputs, prediction_table
from texture_lightning.methods.catalogue import build_method
from texture_lightning.methods.names import changed_options, model_name
from texture_lightning.methods.optimisation import build_optimisation
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.networks.cuda_graph import GraphedStep
from texture_lightning.networks.prefix_memo import PrefixMemo
from texture_lightning.ranks import gather

PARTS: dict[str, Part] = {"fit": "train", "validate": "val", "test": "test", "predict": "test"}


@dataclass(frozen=True)
class Evaluation:
    """The latest pass over validation or test tiles: each tile once, from all ranks."""

    part: Part
    ids: np.ndarray
    features: np.ndarray
    outputs: Outputs

    def table(self, data: LabelledImages) -> pd.DataFrame:
        """Return the prediction table."""
        tiles, level = data.images.table, data.split.level(self.part)
        return prediction_table(
            tiles, self.ids, self.outputs, data.task, "network", level, self.part
        )


class TextureModule(LightningModule):
    """Fits, scores and saves a method under a Trainer. Its options are those of `ModelSettings`."""

    method: Any
    card: ModelCard
    data: LabelledImages
    evaluation: Evaluation

    def __init__(self, **options: Any) -> None:
        super().__init__()
        settings = ModelSettings(**options)
        self.save_hyperparameters(asdict(settings), logger=False)
        self.settings: Settings = {}
        self._fitted = False
        self._memo = PrefixMemo()
        self._steps: dict[Part, list[tuple[Tensor, Tensor]]] = {}
        self._seen: list[tuple[np.ndarray, Tensor]] = []
        self._graph: GraphedStep | None = None

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = None, trust: str = "", **options: Any
    ) -> Self:
        """Return a saved module. A class from outside torch must be named in `trust`, or passed."""
        checkpoint, trusted = Checkpoint.load(checkpoint_path), [options, as_trusted(trust)]
        stored = stored_settings(checkpoint.settings, checkpoint.path, trusted, "predict")
        return cls(**stored["model"] | options).restore(checkpoint).to(map_location)

    @property
    def n_views(self) -> int | None:
        """How many views of a tile training cycles through, if it reuses a frozen prefix."""
        reuses = self._trains_on_tiles and self.method.encoder.n_frozen
        return self.hparams["views"] if reuses else None

    @property
    def _trains_on_tiles(self) -> bool:
        return not (self.method.closed_form or self.card.task.per_pixel)

    def build(self, card: ModelCard, seed: int = 0, empty: bool = False) -> None:
        """Create the unfitted method for the data that `card` describes."""
        settings = ModelSettings(**self.hparams)
        card.name = card.name or model_name(changed_options(asdict(settings)))
        self.card, self.method = (
            card,
            build_method(settings, card.task, card.preparation, seed, empty),
        )

    def restore(self, checkpoint: Checkpoint) -> Self:
        """Take a checkpoint's card and weights."""
        card, own = checkpoint.card, getattr(self, "card", None)
        if own is None or (own.task, own.preparation) != (card.task, card.preparation):
            self.build(card, empty=True)
        self.method.load_state_dict(checkpoint.state_for(self.method))
        self.card, self.settings, self._memo = (
            card,
            self.settings or checkpoint.settings,
            PrefixMemo(),
        )
        # Lightning's tuner saves and restores a module before its first step.
        self._fitted = checkpoint.entries.get("fitted", True)
        return self

    def forward(self, tiles: Tensor, pixel_sizes: Tensor | None = None) -> Tensor:
        """Map (n, height, width, channels) grey levels to calibrated logits or numbers.

        `pixel_sizes` are the tiles' (n,) micrometres a pixel, NaN where unknown.
        """
        return self.method(tiles, pixel_sizes)

    def setup(self, stage: str) -> None:
        trainer: Any = self.trainer
        source = trainer.datamodule
        if hasattr(source, "restore"):
            if hasattr(self, "card"):
                source.restore(self.card, PARTS[stage])
            else:
                self.build(source.new_card(), source.data.seed)
            self.data = source.data
        elif stage != "predict":
            known = self.card.task if hasattr(self, "card") else None
            self.data = from_loaders(_loaders(trainer, stage), known)
            if known is None:
                self.build(ModelCard.of(self.data))
        if stage != "predict" and self.method.closed_form:
            self._take_one_batch()

    def _take_one_batch(self) -> None:
        """A closed form needs no batches, but Lightning saves and scores nothing without one."""
        trainer = self.trainer
        trainer.fit_loop.max_epochs = trainer.check_val_every_n_epoch = 1
        trainer.limit_train_batches = trainer.limit_test_batches = 1
        trainer.limit_val_batches, trainer.val_check_interval = 1, 1.0

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        settings = self.settings | {"model": dict(self.hparams)}
        if "data" not in settings and hasattr(source := self.trainer.datamodule, "as_component"):  # type: ignore[attr-defined]
            settings |= {"data": source.as_component(), "seed_everything": source.effective_seed}
        checkpoint.update(model_entries(self.card, settings), fitted=self._fitted)
        checkpoint.pop(self.CHECKPOINT_HYPER_PARAMS_KEY, None)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.restore(stored := Checkpoint.of(checkpoint))
        if "optimizer_states" in checkpoint:
            checkpoint["optimizer_states"] = stored.optimizers_for(self.method)
        checkpoint["state_dict"] = self.state_dict()
        self.setup(str(self.trainer.state.fn.value))  # type: ignore[union-attr]

    def configure_optimizers(self) -> Any:
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if self.method.closed_form:
            return torch.optim.SGD(trainable, lr=0)
        fused = not self.trainer.gradient_clip_val  # Lightning can't clip a fused optimiser
        own: Any = self.hparams
        options = own["optimizer"], own["scheduler"], own["learning_rate"]
        optimizer, scheduler = build_optimisation(trainable, *options, fused)
        if scheduler is None:
            return optimizer
        return [optimizer], [{"scheduler": scheduler, "monitor": "val/loss", "strict": False}]

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        # Lightning would step a plateau after the checkpoint is saved, so a resume would differ.
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()

    def on_train_start(self) -> None:
        self._get_ready()
        if not self._fitted:
            self.card.calibrated_on, self._fitted = self.method.fit(self.data), True
        if self.hparams["cuda_graph"]:
            self._graph = self._graphed_step()

    def on_train_end(self) -> None:
        self._graph = None  # it reads the parameters where they lie now

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        # Dropout then depends on the step alone, so a resumed run repeats it.
        entropy = np.random.SeedSequence([self.data.seed, self.global_step, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        if not hasattr(self.method, "loss"):
            return self.method.unused * 0
        return self.method.loss(*self._step(batch, "train"))

    def on_train_epoch_end(self) -> None:
        self._log_steps("train")
        if isinstance(scheduler := self.lr_schedulers(), ReduceLROnPlateau):
            scheduler.step(self.trainer.callback_metrics.get("val/loss", np.inf))

    def on_validation_start(self) -> None:
        if self.trainer.state.fn != "fit":
            self._get_ready()

    def on_test_start(self) -> None:
        self._get_ready()

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        # Features that no step changes come from the cache instead, all at once.
        if isinstance(batch, Batch) and self._trains_on_tiles and self.method.encoder.learns:
            features = self.method.encoder.suffix(self._prefix(batch))
            self._seen.append((np.asarray(batch.ids), features))
        elif hasattr(self.method, "step") and not self.trainer.sanity_checking:
            self._step(batch, "test" if self.trainer.testing else "val")

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self._evaluate("val")

    def on_test_epoch_end(self) -> None:
        self._evaluate("test")

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        if isinstance(batch, Batch):
            return self(batch.tiles, batch.pixel_sizes)
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def _get_ready(self) -> None:
        # A workflow notes whether the user chose the precision. A plain Trainer's always counts.
        asked = self.settings.get("trainer", {}).get("precision", self.trainer.precision)
        self.method.run_in(asked and self.trainer.precision, self.device)
        if hasattr(self.method, "prepare_steps"):
            self.method.prepare_steps(self.data.train_targets, self.trainer.precision)

    def _graphed_step(self) -> GraphedStep | None:
        trainer, method = self.trainer, self.method
        alone = trainer.world_size == trainer.accumulate_grad_batches == 1
        if self._trains_on_tiles and self.device.type == "cuda" and alone:
            return GraphedStep(method.raw_from_prefix, method, trainer.precision)
        log.info(
            "No CUDA graph is used. That takes a network that trains on tiles, on one NVIDIA GPU, "
            "without accumulated gradients."
        )
        return None

    def _step(self, batch: Any, part: Part) -> tuple[Tensor, Tensor]:
        """Return what the loss takes for a batch, and keep it for the epoch's curves."""
        if hasattr(self.method, "step"):
            raw, targets = self.method.step(batch.tiles, batch.targets)
        else:
            raw = (self._graph or self.method.raw_from_prefix)(*self._prefix(batch))
            targets = batch[1].float().view(-1) if self.card.task.numeric else batch[1].long()
        self._steps.setdefault(part, []).append((raw.detach(), targets))
        return raw, targets

    def _log_steps(self, part: Part) -> None:
        if steps := self._steps.pop(part, None):
            own = [torch.cat(parts).cpu() for parts in zip(*steps, strict=True)]
            raw, targets = (torch.cat(parts) for parts in zip(*gather(own), strict=True))
            self._log_scores(part, raw.to(self.device), targets.to(self.device))

    def _prefix(self, batch: Any) -> list[Tensor]:
        encoder = self.method.encoder
        if self.n_views is None or self.trainer.state.fn != "fit" or not isinstance(batch, Batch):
            return encoder.prefix(batch[0])
        keys = list(zip(batch.ids.tolist(), batch.views.tolist(), strict=True))
        return self._memo.fetch(keys, batch.tiles, encoder.prefix)

    def _evaluate(self, part: Part) -> None:
        data, method, own, self._seen = self.data, self.method, self._seen, []
        if self.trainer.sanity_checking:  # the head isn't solved yet
            return
        if not self._fitted:
            raise InputError("The module isn't fitted. Fit it, or load it from a checkpoint.")
        on_host = [(ids, features.cpu().numpy()) for ids, features in own]
        if seen := [batch for rank in gather(on_host) for batch in rank]:
            ids, features = map(np.concatenate, zip(*seen, strict=True))
            ids, first = np.unique(ids, return_index=True)  # the distributed sampler pads
            features = features[first]
        else:
            features = method.embed(data.images, ids := data.split.ids(part))
        fitting = self.trainer.state.fn == "fit"
        self._log_steps(part)
        if hasattr(method, "raw"):
            targets = torch.tensor(data.targets[ids], device=self.device)
            self._log_scores(part, method.raw(features, data.images.table.iloc[ids]), targets)
        if fitting and not method.closed_form:
            self.card.calibrated_on = method.calibrate(features, data, ids)
        self.evaluation = Evaluation(
            part, ids, features, method.outputs(features, data.images, ids)
        )
        if fitting and not data.task.reference:
            self.card.record_score(self.evaluation.table(data))

    def _log_scores(self, part: Part, raw: Tensor, targets: Tensor) -> None:
        """Log an epoch's curves from all ranks' rows. Scoring each step would slow it."""
        loss, task = self.method.loss(raw, targets), self.card.task
        if self.trainer.state.fn == "fit" and not loss.isfinite():
            raise InputError("The training loss isn't finite. Lower --model.learning_rate.")
        if task.numeric:
            values = self.method.head.calibrated(raw)[:, 0]
            pair = (values.exp(), targets.exp()) if task.log_target else (values, targets)
            scores = {"mae": mean_absolute_error(*pair)}
        else:
            scores = {
                "accuracy": multiclass_accuracy(raw, targets, task.n_outputs, average="micro"),
                "macro_f1": multiclass_f1_score(raw, targets, task.n_outputs),
            }
        # The pass that follows training would otherwise add the best epoch to the curves' end.
        to_logger = self.trainer.state.fn != "validate" and self.logger is not None
        # With `sync_dist`, the first rank's progress bar would start a reduction and hang the rest.
        for name, value in {"loss": loss, **scores}.items():
            self.log(f"{part}/{name}", value, prog_bar=name == "loss", logger=to_logger)


def _loaders(trainer: Any, stage: str) -> dict[Part, Any]:
    """Return the loaders that a Trainer was given. It has no public way to them before it runs."""
    loops = {
        "fit": {"train": trainer.fit_loop, "val": trainer.fit_loop.epoch_loop.val_loop},
        "validate": {"val": trainer.validate_loop},
        "test": {"test": trainer.test_loop},
    }
    sources: dict[Any, Any] = {part: loop._data_source for part, loop in loops[stage].items()}
    return {part: source.dataloader() for part, source in sources.items() if source.is_defined()}
