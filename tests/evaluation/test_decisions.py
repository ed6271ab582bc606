import numpy as np
import pandas as pd
import pytest

from texture_lightning.data.task import Task
from texture_lightning.errors import InputError
from texture_lightning.evaluation.decisions import (
    Criterion,
    beat_chance,
    decide_micrographs,
    decide_specimens,
)
from texture_lightning.evaluation.specimens import specimen_table
from texture_lightning.evaluation.wrong_accepts import try_criterion

CLASSES, HOURS = Task(("good", "bad")), Task(name="time", unit="h")
GOOD = Criterion(CLASSES, ("good",))


def called(chances, **columns):
    rows = pd.DataFrame({"p_good": chances, "specimen": "a", "error": "", "unfamiliar": False})
    said = np.where(rows["p_good"] > 0.5, "good", "bad")
    return rows.assign(p_bad=1 - rows["p_good"], prediction=said, **columns)


def decided(rows, criterion=GOOD, skilled=True):
    rows = decide_micrographs(rows, criterion, skilled)
    specimens = decide_specimens(specimen_table(rows, criterion.task), rows, criterion, skilled)
    return specimens["decision"][0], specimens["reason"][0]


@pytest.mark.parametrize(
    ("chances", "unfamiliar", "decision", "reason"),
    [
        ([0.9] * 4, 0, "accept", ""),
        ([0.1] * 4, 0, "reject", ""),
        ([0.6] * 4, 0, "undecided", "sure"),
        ([0.9] * 4, 3, "undecided", "unfamiliar"),
        ([0.1] * 4, 1, "undecided", "unfamiliar"),
        ([0.9] * 10, 1, "accept", ""),
        ([0.99, 0.99, 0.99, 0.45], 0, "undecided", "disagree"),
        ([0.99] * 19 + [0.1], 0, "undecided", "disagree"),
        ([0.01] * 19 + [0.9], 0, "reject", ""),
    ],
)
def test_a_specimen_of_classes(chances, unfamiliar, decision, reason):
    rows = called(chances, unfamiliar=np.arange(len(chances)) < unfamiliar)
    found, why = decided(rows)
    assert found == decision and reason in why
    assert decided(rows, skilled=False) == ("undecided", "the model isn't shown to beat chance")


@pytest.mark.parametrize(
    ("limits", "margin", "decision"),
    [
        ("3,7", 1, "accept"),
        (",7", 1, "accept"),
        ((7, None), 1, "reject"),
        ("4.5,7", 1, "undecided"),
        ("4.9,5.1", 1, "undecided"),
        ("3,7", np.nan, "undecided"),
    ],
)
def test_a_number_needs_its_whole_interval_on_one_side(limits, margin, decision):
    rows = pd.DataFrame({"prediction": [5.0] * 9, "low": 5 - margin, "high": 5 + margin})
    rows = rows.assign(specimen="a", error="", unfamiliar=False)
    assert decided(rows, Criterion.parse(HOURS, None, limits))[0] == decision


def test_doubt_never_makes_an_accept():
    rng = np.random.default_rng(0)
    rows = called(rng.beta(2, 0.4, 600), specimen=np.arange(600).repeat(6)[:600].astype(str))
    outcomes = []
    for own in (rows, rows.assign(unfamiliar=(rng.random(600) < 0.2) & (rows["p_good"] > 0.5))):
        own = decide_micrographs(own, GOOD, True)
        outcomes.append(decide_specimens(specimen_table(own, CLASSES), own, GOOD, True)["decision"])
    before, after = (own == "accept" for own in outcomes)
    assert 0 < after.sum() < before.sum() and not (after & ~before).any()


@pytest.mark.parametrize(
    ("value", "low", "beat"),
    [(0.8, 0.6, True), (0.8, 0.4, False), (1, 0.2, True), (0.5, 0.5, False)],
)
def test_beating_chance(value, low, beat):
    assert beat_chance({"value": value, "low": low, "chance": 0.5, "metric": "accuracy"}) == beat


@pytest.mark.parametrize(
    ("task", "accept", "limits", "cause"),
    [
        (CLASSES, "fine", None, "Choose from good, bad"),
        (CLASSES, "", None, "Choose from"),
        (CLASSES, "good,bad", None, "every class"),
        (CLASSES, None, "1,2", "Use --accept"),
        (HOURS, "good", None, "Use --limits"),
        *((HOURS, None, own, "LOW,HIGH") for own in ("8,2", "2", "2,5,8", "a,b", ",", "nan,3")),
    ],
)
def test_a_faulty_criterion_is_refused(task, accept, limits, cause):
    with pytest.raises(InputError, match=cause):
        Criterion.parse(task, accept, limits)


def test_classes_are_named_as_people_type_them():
    task = Task(("3 h", "fine, even", "8 h"))
    assert Criterion.parse(task, "3H, 8 h", None).classes == ("3 h", "8 h")
    assert Criterion.parse(task, "fine, even", None).classes == ("fine, even",)


def test_wrong_accepts_are_counted_by_what_was_held_out():
    # Specimen b is bad and looks good; c has one bad place that goes unseen; d is caught.
    rows = called(
        [0.9] * 6 + [0.1] * 2,
        specimen=list("aabbccdd"),
        group=[0, 0, 1, 1, 2, 2, 3, 3],
        target=["good"] * 2 + ["bad"] * 2 + ["good"] + ["bad"] * 3,
    )
    specimens, micrographs = try_criterion(rows.to_dict("list"), "specimen", GOOD, np.nan, True)
    assert specimens.bad == {"accept": 2, "undecided": 0, "reject": 1}
    assert specimens.wrong_accepts == pytest.approx((2 / 3, 0.094, 0.992), abs=1e-3)
    assert (micrographs.bad["accept"], micrographs.good["accept"]) == (3, 3)
    (only,) = try_criterion(rows.to_dict("list"), "micrograph", GOOD, np.nan, True)
    assert only.unit == "micrograph"
