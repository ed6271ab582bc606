"""What is said of a reference model."""

import pandas as pd

from texture_lightning.data.splitting.groups import Level
from texture_lightning.methods.base import Method
from texture_lightning.report.formats import basis, with_interval


def limit_sentence(method: Method, level: Level | None) -> str:
    """Say what rate of false alarms the limit was set for, and on what."""
    asked, reached = method.false_alarms, method.novelty.values["false_alarms"]
    held = "specimens" if level == "specimen" else "fields of view"
    sentence = f"The limit was set on held-out good {held}, for {asked:.1%} false alarms."
    if reached > asked:
        sentence += f" The images were too few for that, so expect about {reached:.0%}."
    if level != "specimen":
        sentence += " A new specimen may raise more."
    return sentence.replace(".0%", "%")


def score_sentences(results: pd.DataFrame) -> list[str]:
    """Put each row of `score_reference` in words."""
    return [
        (
            f"Flagged, of {row['class']}"
            if row["class"]
            else "False alarms on held-out good material"
        )
        + f": {with_interval(row)}, from {basis(row)}."
        for _, row in results.iterrows()
    ]
