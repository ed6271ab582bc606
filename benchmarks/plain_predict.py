"""The peer of `predict`: a plain PyTorch loop over the same tiles and the same model."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
import timm
import torch
from PIL import Image


def by_size(head: dict[str, torch.Tensor], x: torch.Tensor, pixel_size: float) -> torch.Tensor:
    low, median, high = head["by_size.sizes"].tolist()
    s = np.log(pixel_size) - median
    t = np.clip(s, low - median, high - median)
    weight = head["by_size.weight"] + t * head["by_size.weight_slope"]
    terms = torch.tensor([s, t, t * (2 * s - t)]).float()
    return x @ weight.T + head["by_size.bias"] + head["by_size.bias_slope"] @ terms


@torch.no_grad()
def main(checkpoint: str, folder: str, out: str) -> None:
    state = torch.load(checkpoint, weights_only=True)["state_dict"]
    head = {key.removeprefix("method.head."): value for key, value in state.items()}
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    model = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224)
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    model.eval().to(device)
    rows = {}
    for file in sorted(Path(folder).iterdir()):
        image = torch.from_numpy(np.array(Image.open(file).convert("RGB"))).permute(2, 0, 1) / 255
        tiles = torch.stack(
            [image[:, y : y + 224, x : x + 224] for y in (18, 242) for x in (98, 322)]
        )
        taps = model.forward_intermediates(
            ((tiles - mean) / std).to(device), [3, 5, 7], stop_early=True, intermediates_only=True
        )
        pooled = [
            part for tap in taps for part in (tap.mean((2, 3)), tap.std((2, 3), correction=0))
        ]
        features = (torch.cat(pooled, dim=1).cpu() - head["centre"]) / head["scale"]
        logits = features @ head["linear.weight"].T + head["linear.bias"]
        if file.suffix == ".tif":
            with tifffile.TiffFile(file) as tiff:
                logits = by_size(head, features, 1e6 * tiff.sis_metadata["pixelsizex"])
        rows[file.name] = logits.mean(dim=0).softmax(dim=0).numpy()
    pd.DataFrame(rows).T.to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
