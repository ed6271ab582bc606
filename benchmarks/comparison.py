"""Time `compare` on the annealing task, its classical part beside a plain script, and LDA."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from commands import PRODUCT, parser, timed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from texture_lightning.evaluation.lda import lda_leave_one_out

REFITS = 200
CLASSICAL = "glcm,lbp,textons,gabor,wavelet,tourist,signature,topology"


def leave_one_out() -> None:
    rng, labels = np.random.default_rng(0), np.arange(3900) % 2
    features = rng.normal(size=(3900, 180)) @ rng.normal(size=(180, 180)) + labels[:, None] / 4
    start = time.perf_counter()
    fast = lda_leave_one_out(features, labels).argmax(axis=1)
    middle, same = time.perf_counter(), 0
    for row in range(REFITS):
        others = np.arange(3900) != row
        model = LinearDiscriminantAnalysis().fit(features[others], labels[others])
        same += model.predict(features[[row]])[0] == fast[row]
    refits = time.perf_counter() - middle
    print(
        f"Leave-one-out LDA: all 3,900 rows in {middle - start:.3f} s; scikit-learn refits "
        f"{REFITS} of them in {refits:.1f} s, and agrees on {same}."
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--out", type=Path, help="time the default comparison too, into here")
    arguments.add_argument("--only", default=CLASSICAL, help="must include glcm and textons")
    options = arguments.parse_args()
    uhcsdb = options.data / "uhcsdb"
    compare = *PRODUCT, "compare", "--config", "uhcsdb_annealing", "--data.root", uhcsdb
    if options.out:
        print(f"The default comparison: {timed(*compare, '--out', options.out).seconds:.0f} s.")
    with tempfile.TemporaryDirectory() as out:
        ours = timed(*compare, "--only", options.only, "--out", out)
        peer = Path(__file__).with_name("plain_compare.py")
        plain = timed(peer, uhcsdb, Path(out, "predictions.csv"), options.only)
        results = pd.read_csv(Path(out, "results.csv")).query(
            "metric == 'accuracy' and unit == 'tile'"
        )
    print(
        f"{options.only}: {ours.seconds:.0f} s against {plain.seconds:.0f} s, "
        f"{plain.seconds / ours.seconds:.1f}x."
    )
    print(
        results.set_index(["method", "held_out"])["value"].round(3).to_dict(),
        plain.output,
        sep="\n",
    )
    leave_one_out()


if __name__ == "__main__":
    main()
