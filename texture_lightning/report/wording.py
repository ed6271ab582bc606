"""Findings in plain sentences."""

import pandas as pd

from texture_lightning.data.names import some_of
from texture_lightning.data.splitting.groups import Level
from texture_lightning.data.splitting.splits import NO_SPECIMENS, TOO_FEW_SPECIMENS
from texture_lightning.data.task import Task
from texture_lightning.evaluation.scores import chance, permutation_p_value
from texture_lightning.report.comparison import Comparison
from texture_lightning.report.formats import number, with_interval

TIE = "these data can't tell them apart"
_SMALL_GAP = 0.02


def chance_sentence(
    rows: pd.DataFrame, task: Task, level: Level, method: str = "the network"
) -> str:
    """Say what guessing would score, and how often shuffled labels do as well as `method`."""
    p_value = permutation_p_value(rows, task, level)
    shuffled = f"labels shuffled by {level} fit {method} as well with p = {p_value:.2g}."
    if task.numeric:
        return f"Predicting the mean gives an R² of 0; {shuffled}"
    return f"Chance, the largest class's share, is {chance(rows):.1%}; {shuffled}"


def verdict(comparison: Comparison) -> tuple[str, str]:
    """Say in two sentences which method to trust, and how far."""
    task, level, ranking = comparison.task, comparison.levels[0], comparison.ranking
    best = ranking.iloc[0]
    measure, guess = "an R²", 0.0
    if not task.numeric:
        measure, guess = "an accuracy", chance(comparison.rows(comparison.best))
    relation = "above" if best["low"] > guess else "which isn't clearly above"
    score = (
        f"{best['method']} leads with {measure} of {with_interval(best)}, "
        f"{relation} chance at {number(guess, best['metric'])}"
    )
    tied = list(ranking["method"][1:][ranking["tied"][1:]])
    rivals = (
        "no other method was scored" if len(ranking) == 1 else "every other method is behind it"
    )
    if tied:
        rivals = f"it ties with {some_of(tied)}: {TIE}"
    if level == "specimen":
        return f"On specimens it never saw, {score}.", f"{rivals[0].upper()}{rivals[1:]}."
    known = (comparison.images.manifest["specimen"] != "").any()
    caveat = (
        f"Only {level}s were held out, so the score doesn't show performance on a new specimen."
    )
    if not known or TOO_FEW_SPECIMENS in comparison.notes:
        caveat = TOO_FEW_SPECIMENS if known else NO_SPECIMENS
    return caveat, f"On held-out {level}s, {score}, and {rivals}."


def gap_sentence(comparison: Comparison) -> str:
    """Say how the best method's score moves with what is held out."""
    # Tiles are the one unit that every level counts.
    own = comparison.on_tiles[comparison.on_tiles["method"] == comparison.best]
    strictest, loosest = own.iloc[0], own.iloc[-1]
    if len(own) == 1:
        return f"Only {strictest['held_out']}s were held out, so there is no gap to show."
    figures = ", ".join(
        f"{number(row['value'], row['metric'])} on held-out {row['held_out']}s"
        for _, row in own[::-1].iterrows()
    )
    scores = f"Counting tiles, {comparison.best} scores {figures}"
    gap, level = loosest["value"] - strictest["value"], strictest["held_out"]
    if gap <= _SMALL_GAP:
        return f"{scores}, so it loses little or nothing on a new {level}."
    size = f"{gap:.2f}" if comparison.task.numeric else f"{100 * gap:.0f} points"
    return (
        f"{scores}. The gap of {size} comes from having seen other parts of the same {level} in "
        f"training; on a new {level}, expect the last figure."
    )
