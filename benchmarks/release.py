"""Time a cold default `fit` and `predict` beside those of an earlier release.

The release is a checkout of it, as from `git worktree add ../release 202c7b8`. A processor with
bfloat16 is also timed as one without, by holding torch's kernels to AVX2.
"""

import tempfile
from pathlib import Path

import torch
from commands import PRODUCT, heading, parser, row, timed
from prediction import write_batch

from texture_lightning.hardware import best_precision

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
FLOAT32 = "--trainer.precision", "32-true"


def fit_and_predict(
    checkout: Path, uhcsdb: Path, batch: Path, variables: dict[str, str], *options: str
) -> tuple[float, float]:
    program, variables = ("-P", *PRODUCT), variables | {"PYTHONPATH": str(checkout.absolute())}
    with tempfile.TemporaryDirectory() as out:
        places = "--data.root", uhcsdb, "--trainer.default_root_dir", out
        fit = timed(*program, "fit", "--config", "uhcsdb_annealing", *places, *options, **variables)
        (checkpoint,) = Path(out).glob("*/best.ckpt")
        places = "--ckpt_path", checkpoint, "--images", batch, "--out", out
        return fit.seconds, timed(*program, "predict", *places, **variables).seconds


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("release", type=Path)
    given = arguments.parse_args()
    heading("Processor", "Command", "Release", "This", "Ratio")
    with tempfile.TemporaryDirectory() as name:
        inputs = given.data / "uhcsdb", write_batch(given.data / "uhcsdb", Path(name))
        kinds: list[tuple[str, dict[str, str], tuple[str, ...]]] = [("As it is", {}, ())]
        if best_precision(torch.device("cpu")) == "bf16-mixed":
            # The release asks the processor for bfloat16, whatever torch is held to.
            kinds.append(("AVX2", AVX2, FLOAT32))
        for kind, variables, options in kinds:
            old = fit_and_predict(given.release, *inputs, variables, *options)
            new = fit_and_predict(Path(__file__).parents[1], *inputs, variables)
            for command, then, now in zip(("fit", "predict"), old, new, strict=True):
                row(kind, command, f"{then:.0f} s", f"{now:.0f} s", f"{then / now:.2f}x")


if __name__ == "__main__":
    main()
