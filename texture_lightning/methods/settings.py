"""The options that choose a method, as `model:` in a config gives them."""

from dataclasses import dataclass
from typing import Literal

from torch import nn

from texture_lightning.components import Component
from texture_lightning.errors import InputError
from texture_lightning.methods.classifiers import Classifier
from texture_lightning.methods.descriptor import make_descriptor
from texture_lightning.methods.head import ClassWeighting
from texture_lightning.methods.novelty import FALSE_ALARMS
from texture_lightning.methods.optimisation import build_optimisation
from texture_lightning.networks.catalogue import check_backbone
from texture_lightning.networks.encoder import Freeze
from texture_lightning.networks.pooling import PoolingName

# Later blocks of DINOv2 describe objects more than textures, and cost a third of its time.
_DEFAULT_DEPTH = 8
FILTERS = "filters"  # the descriptor of single pixels


@dataclass(frozen=True)
class ModelSettings:
    """A pretrained backbone, texture pooling and a linear head. The defaults are recommended.

    Args:
        backbone: alexnet, vgg19, googlenet, resnet18, resnet50, mobilenet_v2, efficientnet_b0,
            shufflenet_v2, dinov2_small, or any timm model.
        weights: pretrained, random, or a file with the backbone's state dict.
        freeze: all, partial (all but the last two blocks), none, or how many leading blocks.
        pooling: How the backbone's maps become one vector.
        depth: How many leading blocks to keep; null keeps all. auto stops the default model at 8.
        quantize: Run a frozen transformer in 8-bit integers on a CPU, if no precision is set.
        degraded_views: Solve a frozen model's head with blurred, noisy and zoomed views too, and
            with the pixel size. auto does so for the default model.
        solve_head: Solve the head in closed form before any training, and keep the BatchNorm
            statistics it was solved with. Otherwise it starts at random, as in the first paper.
        class_weighting: Whether each class counts the same, or each tile.
        learning_rate: For whatever is trained by gradient; 3e-5 if not given.
        optimizer: A torch optimiser's class_path and init_args; Adam if not given.
        scheduler: A torch scheduler's class_path and init_args, stepped each epoch.
        views: Augmented views of each tile when leading blocks are frozen, which then run once
            for each. Null gives a new view each epoch.
        input_size: Pad tiles to this side before a transformer; to its patch if not given.
        descriptor: A descriptor's short name or class_path, to use in place of the network. With
            masks, the one descriptor is filters.
        classifier: What learns from the descriptor; forest if not given.
        trees: Trees in that forest.
        false_alarms: The share of micrographs of new, like specimens that may be unfamiliar.
        cuda_graph: Replay each training step from a CUDA graph, on a single NVIDIA GPU.
    """

    backbone: str = "dinov2_small"
    weights: str = "pretrained"
    freeze: Freeze = "all"
    pooling: PoolingName = "multi-depth"
    depth: int | Literal["auto"] | None = "auto"
    quantize: bool = True
    degraded_views: bool | Literal["auto"] = "auto"
    solve_head: bool = True
    class_weighting: ClassWeighting = "balanced"
    learning_rate: float | None = None
    optimizer: Component | None = None
    scheduler: Component | None = None
    views: int | None = 4
    input_size: int | None = None
    descriptor: str | Component | None = None
    classifier: Classifier | None = None
    # Beyond this, more trees change a score by less than another repeat of the folds does.
    trees: int = 200
    false_alarms: float = FALSE_ALARMS
    cuda_graph: bool = False

    def __post_init__(self) -> None:
        for key in ("backbone", "weights", "freeze", "pooling", "trees", "false_alarms"):
            if getattr(self, key) is None:
                raise InputError(f"--model.{key} can't be null. Give a value, or drop it.")
        for key in ("views", "trees"):
            if (value := getattr(self, key)) is not None and value < 1:
                raise InputError(f"--model.{key} is {value}. Use 1 or more.")
        if not 0 < self.false_alarms <= 0.5:
            raise InputError(
                f"--model.false_alarms is {self.false_alarms}. Give a share above 0 and up to 0.5, "
                "such as 0.05."
            )
        # A typo shouldn't wait until the images are read.
        if self.descriptor is not None and self.descriptor != FILTERS:
            make_descriptor(self.descriptor)
        elif self.descriptor is None and self.classifier not in (None, "majority"):
            raise InputError(f"Classifier {self.classifier} needs a descriptor. Name one.")
        check_backbone(self.backbone)
        if self.optimizer or self.scheduler:
            build_optimisation([nn.Parameter()], self.optimizer, self.scheduler, self.learning_rate)

    @property
    def kept_blocks(self) -> int | None:
        """How many blocks of the backbone are built; None for all."""
        if self.depth != "auto":
            return self.depth
        return _DEFAULT_DEPTH if self._is_default_model else None

    @property
    def uses_views(self) -> bool:
        """Whether a closed-form head is solved with degraded views."""
        return self._is_default_model if self.degraded_views == "auto" else self.degraded_views

    @property
    def _is_default_model(self) -> bool:
        return (self.backbone, self.freeze, self.pooling) == ("dinov2_small", "all", "multi-depth")

    @property
    def is_network(self) -> bool:
        """Whether these choose a network, and not a descriptor or the majority vote."""
        return self.descriptor is None and self.classifier is None
