"""How much sooner the recommended model reaches the first paper's accuracy than retraining does.

Both are whole commands from a cold cache, on one split of the annealing crops by tile.
"""

import tempfile
from pathlib import Path

from commands import parser
from training import fit, peer, write_tiles

PAPER_ACCURACY = 0.9776
MAX_EPOCHS = 30


def main() -> None:
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        root = write_tiles(data, 224, Path(scratch, "tiles"))
        ours, split = fit(root)
        alone, _ = fit(root, "--baselines.methods", [])
        stop = "--stop_at", PAPER_ACCURACY
        plain, accuracies = peer(root, split, "mobilenet_v2", "none", MAX_EPOCHS, *stop)
    slow = plain.timing.seconds
    print(f"Plain: {max(accuracies):.1%} at best in {len(accuracies)} epochs, {slow:.0f} s.")
    for name, run in (("Recommended", ours), ("Without its baselines", alone)):
        seconds = run.timing.seconds
        print(f"{name}: {run.accuracy} in {seconds:.0f} s, {slow / seconds:.1f}x sooner.")


if __name__ == "__main__":
    main()
