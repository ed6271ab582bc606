"""The peer of `fit`: the Lightning script that a user would write in an hour.

It trains on the images that a `split.csv` lists, and prints its times and accuracies as JSON.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations
import lightning
import numpy as np
import pandas as pd
import timm
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from PIL import Image
from torch.utils.data import DataLoader, Dataset

MODELS = {"mobilenet_v2": "mobilenetv2_100.ra_in1k", "resnet50": "resnet50.a1_in1k"}
PARTIAL = ("blocks.5.2", "blocks.6", "conv_head", "bn2", "layer4.1", "layer4.2")
HEADS = ("classifier", "fc")


class Images(Dataset):
    def __init__(self, files: list[Path], labels: list[int], augment: bool) -> None:
        self.files, self.labels = files, labels
        turns = [albumentations.SquareSymmetry()] if augment else []
        self.transform = albumentations.Compose([*turns, albumentations.Normalize()])

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = self.transform(image=np.array(Image.open(self.files[index]).convert("RGB")))
        return torch.from_numpy(image["image"]).permute(2, 0, 1), self.labels[index]


class Classifier(lightning.LightningModule):
    def __init__(self, backbone: str, n_classes: int, freeze: str, tuned: bool) -> None:
        super().__init__()
        self.layout = torch.channels_last if tuned else torch.contiguous_format
        self.model = timm.create_model(MODELS[backbone], pretrained=True, num_classes=n_classes)
        self.model.to(memory_format=self.layout)
        trained = {"none": ("",), "partial": PARTIAL + HEADS, "all": HEADS}[freeze]
        for name, parameter in self.model.named_parameters():
            parameter.requires_grad = name.startswith(trained)
        self.fused = tuned and torch.cuda.is_available()
        self.rate = 1e-3 if freeze == "all" else 3e-4
        self.history: list[tuple[float, float]] = []

    def step(self, batch: list[torch.Tensor], part: str) -> torch.Tensor:
        logits = self.model(batch[0].contiguous(memory_format=self.layout))
        loss = torch.nn.functional.cross_entropy(logits, batch[1])
        accuracy = (logits.argmax(dim=1) == batch[1]).float().mean()
        self.log_dict({f"{part}_loss": loss, f"{part}_accuracy": accuracy})
        return loss

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return self.step(batch, "train")

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.step(batch, "val")

    def on_train_epoch_end(self) -> None:
        self.history.append((time.time(), self.trainer.callback_metrics["val_accuracy"].item()))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.Adam(trained, self.rate, fused=self.fused or None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("root", "split", "backbone", "freeze"):
        parser.add_argument(name)
    parser.add_argument("epochs", type=int)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument(
        "--tuned", action="store_true", help="mixed precision and other usual speed-ups"
    )
    parser.add_argument("--stop_at", type=float, default=2, help="a validation accuracy")
    options = parser.parse_args()
    lightning.seed_everything(0)
    split = pd.read_csv(options.split)
    split["label"] = pd.factorize(split["path"].str.split("/").str[0], sort=True)[0]
    loaders, on_cuda = [], options.tuned and torch.cuda.is_available()
    for part in ("train", "val"):
        own = split[split["split"] == part]
        files = [Path(options.root, path) for path in own["path"]]
        images = Images(files, list(own["label"]), augment=part == "train")
        workers = {"num_workers": options.workers, "persistent_workers": options.workers > 0}
        loaders.append(
            DataLoader(images, 16, shuffle=part == "train", pin_memory=on_cuda, **workers)
        )
    module = Classifier(options.backbone, split["label"].nunique(), options.freeze, options.tuned)
    with tempfile.TemporaryDirectory() as folder:
        best = ModelCheckpoint(monitor="val_loss")
        enough = EarlyStopping(
            "val_accuracy", 0, 999, mode="max", stopping_threshold=options.stop_at
        )
        lightning.Trainer(
            max_epochs=options.epochs,
            precision="bf16-mixed" if options.tuned else "32-true",
            devices=1,
            benchmark=on_cuda,
            default_root_dir=folder,
            callbacks=[best, enough],
            enable_progress_bar=False,
            num_sanity_val_steps=0,
        ).fit(module, *loaders)
        kept = int(Path(best.best_model_path).name.split("=")[1].split("-")[0])
    print(json.dumps({"history": module.history, "accuracy": module.history[kept][1]}))


if __name__ == "__main__":
    main()
