"""How far the default model's features in int8 are from those in float32, on steel micrographs."""

import numpy as np
from commands import parser

from texture_lightning import read_micrograph
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.networks.catalogue import build_backbone
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.inference import encode


def main() -> None:
    files = sorted((parser(__doc__).parse_args().data / "uhcsdb" / "micrographs").iterdir())
    tiles = [np.atleast_3d(read_micrograph(file).pixels)[:224, :224, :1] for file in files]
    default = ModelSettings()
    backbone = build_backbone(default.backbone, default.weights, (224, 224), default.kept_blocks)
    encoder = Encoder(backbone, default.pooling)
    exact, quick = (encode(encoder, tiles, precision)[0] for precision in ("32-true", "int8"))
    errors = np.linalg.norm(quick - exact, axis=1) / np.linalg.norm(exact, axis=1)
    print(f"{len(tiles)} tiles: a median of {np.median(errors):.1%}, at most {errors.max():.1%}.")


if __name__ == "__main__":
    main()
