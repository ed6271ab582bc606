"""The decisions of predict on held-out steel specimens."""

from math import nan
from tempfile import TemporaryDirectory

from commands import heading, parser, row

import texture_lightning as tl
from texture_lightning.checkpoint.file import Checkpoint
from texture_lightning.datamodules import UHCSDB
from texture_lightning.evaluation.decisions import Criterion, beat_chance
from texture_lightning.evaluation.wrong_accepts import try_criterion

# Each class in turn is the acceptable one; for the time, each gap between classes is a limit.
TASKS = "annealing", "annealing_time", "microconstituent"
LIMITS = ",2", ",5", ",14", "2,", "5,", "14,"


def main() -> None:
    root = parser(__doc__).parse_args().data / "uhcsdb"
    heading("Task", "Acceptable", "Unit", "Bad: accepted, undecided, rejected", "Good: the same")
    for name in TASKS:
        with TemporaryDirectory() as out:
            data = UHCSDB(root=root, task=name, split_by="specimen")
            done = tl.compare(data, out, only="recommended", repeats=1, robustness=0)
            card = Checkpoint.load(done.checkpoint).card
        task, skilled = card.task, beat_chance(card.score)
        for option in LIMITS if task.numeric else task.class_names:
            criterion = Criterion.parse(task, *((None, option) if task.numeric else (option, None)))
            for trial in try_criterion(card.held_out_rows, "specimen", criterion, nan, skilled):
                counts = (", ".join(map(str, own.values())) for own in (trial.bad, trial.good))
                row(name, option, trial.unit, *counts)


if __name__ == "__main__":
    main()
