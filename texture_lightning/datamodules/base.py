"""From a list of micrographs to split tiles and their loaders."""

import os
import sys
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from texture_lightning.checkpoint.card import ModelCard
from texture_lightning.components import Component
from texture_lightning.console import log
from texture_lightning.data.augmentation import DEFAULT_AUGMENTATION, Augmentation
from texture_lightning.data.cache import content_key
from texture_lightning.data.image_set import ImageSet
from texture_lightning.data.io.masks import with_exclusions
from texture_lightning.data.io.options import DataBar, ReadOptions
from texture_lightning.data.labelled import LabelledImages
from texture_lightning.data.loading import TileDataset, ViewSampler
from texture_lightning.data.pixel_labels import with_label_files, with_labels
from texture_lightning.data.preparation import Preparation
from texture_lightning.data.resident import MAX_GB, ResidentTiles, can_reside
from texture_lightning.data.specimens import record_source
from texture_lightning.data.splitting.splits import Part, SplitBy, make_split
from texture_lightning.data.summary import describe_split, describe_tiles
from texture_lightning.data.task import Order, Task
from texture_lightning.data.tiling import MIN_TILE, WINDOW, Tiling
from texture_lightning.data.windows import WindowDataset
from texture_lightning.datamodules.restoring import restore_data
from texture_lightning.errors import InputError
from texture_lightning.parallel import core_count

_MAX_WORKERS = 8


@dataclass(kw_only=True, eq=False)
class MicrographDataModule(LightningDataModule):
    """The base of every data set. A subclass writes `list_micrographs`.

    Args:
        root: The data's folder.
        masks: A folder of label images named like the micrographs, to learn a class for every
            pixel. Its classes.csv (value,name) names the classes; other values are unlabelled.
        split_by: What is held out. auto is specimens if they are known, else micrographs.
        val_share: The share of the data for validation.
        test_share: The share of the data for testing.
        seed: Of the split and the augmentation; null follows seed_everything.
        find_overlaps: Keep views of one field on one side of the split. Exact copies always are.
        log_target: Model a number's logarithm; auto does if it is positive and skewed.
        ordered: The classes from first to last, as in fine,medium,coarse, if they have an order.
        data_bar: auto finds and cuts the bar, none keeps every row, a number cuts that many.
        channel: The channel to use, counted from 1; null makes colour of up to three.
        marks: Find lettering, scale boxes and blank surrounds, and leave them out.
        exclude: A folder of masks named like the images. Pixels that aren't 0 are ignored.
        pixel_size: Micrometres a pixel, for files that don't say.
        resample_to: Bring all micrographs to this many micrometres a pixel before tiling.
        tile_size: The side of a tile; auto is the one near 224 that fits the images best. With
            masks, it is the side of the sliding window, and auto is 336.
        tiling: cover takes the whole valid area; grid, every whole tile from the top left; centre,
            the four in the middle.
        equalize: Equalise each tile's histogram.
        colour: Keep colour for the networks, if most images have any.
        augmentation: albumentations transforms, each a class_path with init_args.
        batch_size: Tiles in a step, on each device.
        num_workers: Loader processes; null is none on a CPU and up to eight for each GPU.
        on_device: Keep the tiles on the GPU, and turn and flip them there, without workers.
    """

    root: Path | None = None
    masks: Path | None = None
    split_by: SplitBy = "auto"
    val_share: float = 0.2
    test_share: float = 0.2
    seed: int | None = None
    find_overlaps: bool = True
    log_target: bool | Literal["auto"] = "auto"
    ordered: Order | None = None
    data_bar: DataBar = "auto"
    channel: int | None = None
    marks: bool = True
    exclude: Path | None = None
    pixel_size: float | None = None
    resample_to: float | None = None
    tile_size: int | Literal["auto"] = "auto"
    tiling: Tiling = "cover"
    equalize: bool = False
    colour: bool = True
    augmentation: list[Component] = field(default_factory=lambda: list(DEFAULT_AUGMENTATION))
    batch_size: int = 16
    num_workers: int | None = None
    on_device: bool = False

    def __post_init__(self) -> None:
        super().__init__()
        self._data: LabelledImages | None = None
        self._card_key = ""
        if self.root is not None:
            self.root = Path(self.root)
        for option in fields(self):
            if getattr(self, option.name) is None and option.default is not None:
                raise InputError(f"--data.{option.name} can't be null. Give a value, or drop it.")
        for key, valid, remedy in (
            ("val_share", 0 < self.val_share < 1, "be between 0 and 1"),
            (
                "test_share",
                0 < self.test_share < 1 - self.val_share,
                "leave room for all three parts",
            ),
            ("pixel_size", self.pixel_size is None or self.pixel_size > 0, "be positive"),
            ("resample_to", self.resample_to is None or self.resample_to > 0, "be positive"),
            (
                "tile_size",
                self.tile_size == "auto" or self.tile_size >= MIN_TILE,
                "be 16 or more",
            ),
            ("split_by", not self.masks or self.split_by != "tile", "not cut up a mask"),
            ("ordered", not (self.masks and self.ordered), "be dropped with --data.masks"),
            ("equalize", not (self.masks and self.equalize), "be false with --data.masks"),
            ("batch_size", self.batch_size > 0, "be positive"),
            ("seed", (self.seed or 0) >= 0, "not be negative"),
        ):
            if not valid:
                raise InputError(f"--data.{key} is {getattr(self, key)}, but must {remedy}.")

    def list_micrographs(self) -> pd.DataFrame:
        """Return the data set's manifest."""
        raise NotImplementedError

    def listing(self, complete: bool = False) -> pd.DataFrame:
        """Return the manifest with its masks. If `complete`, each label mask needs a micrograph."""
        listing = self.list_micrographs()
        if "specimen_source" not in listing.attrs:
            record_source(listing, type(self).__name__)
        if self.masks:
            listing = with_label_files(listing, self.masks, complete)
        return with_exclusions(listing, self.exclude)

    @property
    def data(self) -> LabelledImages:
        """The split tiles. Every rank reaches the same ones on its own."""
        if self._data is None:
            images, task = self.tiles()
            given = images.manifest["split"].to_numpy()[images.table["micrograph"]]
            split = make_split(
                images.table,
                self.split_by,
                self.effective_seed,
                self.val_share,
                self.test_share,
                given if any(given) else None,
            )
            self._data = LabelledImages(images, task, split, self.effective_seed)
            log.info("\n".join(describe_split(self._data)))
        return self._data

    @property
    def effective_seed(self) -> int:
        return int(os.environ.get("PL_GLOBAL_SEED", 0)) if self.seed is None else self.seed

    def tiles(self) -> tuple[ImageSet, Task]:
        """List, read and tile the micrographs, and say what was found."""
        listing = self.listing(complete=True)
        reading = ReadOptions(self.data_bar, self.channel)
        # A cover's tiles overlap, so they can't go to different parts.
        tiling = "grid" if (self.split_by, self.tiling) == ("tile", "cover") else self.tiling
        wanted = Preparation(
            reading, self.resample_to, self.colour, None, tiling, self.equalize, self.marks
        )
        if self.masks:
            wanted = replace(wanted, window=WINDOW if self.tile_size == "auto" else self.tile_size)
            whole = ImageSet.for_training(listing, wanted, None, self.pixel_size)
            images, task = with_labels(whole, self.masks)
        else:
            task = Task.of(listing, self.log_target, str(self.root or "The data"), self.ordered)
            images = ImageSet.for_training(listing, wanted, self.tile_size, self.pixel_size)
        images = images.with_fields(self.find_overlaps)
        images.manifest.attrs = listing.attrs
        log.info("\n".join(describe_tiles(images, task)))
        return images, task

    def restore(self, card: ModelCard, part: Part) -> None:
        """Take a checkpoint's split and preparation in place of this one's, to use one `part`."""
        if self._data is None or self._card_key != content_key(card.split, card.preparation):
            self._data = restore_data(self, card, part)
            self._card_key = content_key(card.split, card.preparation)

    def new_card(self) -> ModelCard:
        """Describe a model that is about to learn from this data."""
        card = ModelCard.of(self.data)
        self._card_key = content_key(card.split, card.preparation)
        return card

    def with_data(self, data: LabelledImages) -> Self:
        """Return a copy that serves another split."""
        copy = replace(self)
        copy._data = data
        return copy

    def as_component(self) -> dict[str, Any]:
        """Return the config entry that makes this datamodule again, from any working folder."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        for option in fields(self):
            if "Path" in str(option.type) and isinstance(values[option.name], str | Path):
                values[option.name] = str(Path(values[option.name]).absolute())
        cls = type(self)
        return {"class_path": f"{cls.__module__}.{cls.__name__}", "init_args": values}

    def required_root(self) -> Path:
        """Return `root`, for a data set that can't do without."""
        if self.root is None:
            raise InputError("No data was given. Name its folder with --data.root.")
        return self.root

    def dataset(self, part: Part, augmented: bool = False) -> TileDataset | WindowDataset:
        """Return a part's tiles, or its windows if it has masks."""
        if self.data.task.per_pixel:
            return WindowDataset(self.data, part, augmented)
        augmentation = Augmentation(self.augmentation) if augmented and self.augmentation else None
        return TileDataset(self.data, part, augmentation)

    def train_dataloader(self) -> DataLoader:
        trainer: Any = self.trainer
        dataset = self.dataset("train", augmented=self._feeds_epochs)
        if trainer is None:
            return self._loader(dataset, sampler=ViewSampler(dataset, 1, 0, 0, None))
        # On a resume, Lightning starts the loader before it tells the sampler the epoch.
        epoch = trainer.fit_loop.epoch_progress.current.processed
        ranks = trainer.world_size, trainer.global_rank
        sampler = ViewSampler(dataset, *ranks, epoch, trainer.lightning_module.n_views)
        # BatchNorm can't train on a batch of one.
        lone_last = len(sampler) % self.batch_size == 1 and len(sampler) > 1
        return self._loader(dataset, sampler=sampler, drop_last=lone_last)

    def val_dataloader(self) -> DataLoader:
        return self._loader(self.dataset("val"))

    def test_dataloader(self) -> DataLoader:
        return self._loader(self.dataset("test"))

    def predict_dataloader(self) -> DataLoader:
        return self.test_dataloader()

    @property
    def _feeds_epochs(self) -> bool:
        """Whether the module takes all the batches. A closed-form one takes a single batch."""
        trainer: Any = self.trainer
        return trainer is None or not trainer.lightning_module.method.closed_form

    def _loader(self, dataset: Any, **options: Any) -> DataLoader:
        trainer: Any = self.trainer
        device = trainer.strategy.root_device if trainer else torch.device("cpu")
        if self.on_device and self._feeds_epochs:
            if can_reside(dataset):
                tiles = ResidentTiles(dataset, device)
                return DataLoader(tiles, self.batch_size, collate_fn=tiles.collate, **options)
            log.info(
                f"The data stay on the host: on_device takes up to {MAX_GB} GB of tiles, without "
                "masks, and no augmentation but quarter turns and flips."
            )
        on_cuda = device.type == "cuda"
        workers = self.num_workers if self._feeds_epochs else 0
        if workers is None and on_cuda:
            workers = min(_MAX_WORKERS, core_count() // trainer.num_devices - 1)
        # On a CPU, the network has better use for the cores than a loader has.
        workers = max(workers or 0, 0)
        return DataLoader(
            dataset,
            batch_size=self.batch_size,
            num_workers=workers,
            persistent_workers=workers > 0,
            # Workers of any other kind import everything anew, and run the user's script again.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
            # A thread that pins memory would break the capture of a graph.
            pin_memory=on_cuda and not trainer.lightning_module.hparams.get("cuda_graph"),
            **options,
        )
