"""Findings in plain sentences."""

from collections import Counter
from typing import Any

import pandas as pd

from texture_lightning.data.names import some_of
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.splitting.splits import NO_SPECIMENS, TOO_FEW_SPECIMENS
from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import chance, headline_score, permutation_p_value
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import metric_name, number, with_interval

TIE = "these data can't tell them apart"
_SMALL_GAP = 0.02
_LUCK = 0.05


def chance_sentence(rows: pd.DataFrame, task: Task, level: Level) -> str:
    """Say what guessing would score, and how often shuffled labels do as well as these rows."""
    p_value = permutation_p_value(rows, task, level)
    share = "under 0.1%" if p_value < 0.001 else f"{p_value:.{int(p_value < 0.1)}%}"
    lead = "This could be luck" if p_value > _LUCK else "Luck is unlikely"
    luck = f"{lead}: {share} of random labellings of the {level}s score as well."
    if task.numeric:
        return f"Predicting the mean gives an R² of 0. {luck}"
    return f"Chance, the largest class's share, is {chance(rows, task):.1%}. {luck}"


def skill_sentence(score: dict[str, Any], task: Task, model: str = "the model") -> str:
    """Say what a model scored, from `headline_score`, and how that stands against chance."""
    relation = "which isn't clearly above" if score["value"] > score["chance"] else "no better than"
    if score["low"] > score["chance"]:
        relation = "above"
    level, metric = score["held_out"], score["metric"]
    place = "specimens it never saw" if level == "specimen" else f"held-out {level}s"
    measure = metric_name(metric, task).replace("Acc", "acc")
    return (
        f"On {place}, {model} has an {measure} of {with_interval(score)}, "
        f"{relation} chance at {number(score['chance'], metric)}."
    )


def verdict(comparison: Comparison) -> tuple[str, ...]:
    """Say how far to trust the saved model, and how the other methods stand to it."""
    name, ranking = comparison.saved, comparison.ranking.set_index("method")
    score = headline_score(comparison.runs[name].predictions, comparison.task)
    sentences = [skill_sentence(score, comparison.task, f"the saved model, {name},")]
    tied = [other for other in ranking.index[ranking["tied"]] if other != name]
    if name in ranking.index and not ranking["tied"][name]:
        sentences.append(
            f"{comparison.best} is clearly ahead of it; --final chooses what is saved."
        )
    elif name in ranking.index and len(ranking) > 1:
        rivals = f"It ties with {some_of(tied)}: {TIE}."
        sentences.append(rivals if tied else "Every other method is behind it.")
    if score["held_out"] == "specimen":
        return tuple(sentences)
    known = (comparison.images.manifest["specimen"] != "").any()
    caveat = (
        f"Only {score['held_out']}s were held out, so the score doesn't show performance on a new "
        "specimen."
    )
    if not known or TOO_FEW_SPECIMENS in comparison.notes:
        caveat = TOO_FEW_SPECIMENS if known else NO_SPECIMENS
    return caveat, *sentences


def notes(comparison: Comparison) -> list[str]:
    """Return what a reader should know of the data, and what each grid chose."""
    chosen = []
    for name, run in comparison.runs.items():
        wins = Counter(filter(None, run.choices)).most_common()
        counts = "; ".join(f"{point} in {count}" for point, count in wins)
        chosen += [f"Of {len(run.choices)} folds, the grid of {name} chose {counts}."] * bool(wins)
    return [*comparison.notes, *chosen]


def gap_sentence(comparison: Comparison) -> str:
    """Say how the saved model's score moves with what is held out."""
    # Tiles are the one unit that every level counts.
    own = comparison.on_tiles[comparison.on_tiles["method"] == comparison.saved]
    strictest, loosest = own.iloc[0], own.iloc[-1]
    if len(own) == 1:
        return f"Only {strictest['held_out']}s were held out, so there is no gap to show."
    figures = ", ".join(
        f"{number(row['value'], row['metric'])} on held-out {row['held_out']}s"
        for _, row in own[::-1].iterrows()
    )
    scores = f"Counting tiles, {comparison.saved} scores {figures}"
    gap, level = loosest["value"] - strictest["value"], strictest["held_out"]
    if gap <= _SMALL_GAP:
        return f"{scores}, so it loses little or nothing on a new {level}."
    size = f"{gap:.2f}" if comparison.task.numeric else f"{100 * gap:.0f} points"
    return (
        f"{scores}. The gap of {size} comes from having seen other parts of the same {level} in "
        f"training; on a new {level}, expect the last figure."
    )
