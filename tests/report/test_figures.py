import warnings

import pandas as pd
import pytest
from matplotlib.text import Text

from texture_lightning.data.task import Task
from texture_lightning.report import figures, fonts

TASK = Task(("珠光体", "b"))
ROWS = pd.DataFrame(
    {"target": ["珠光体", "b"] * 2, "prediction": ["珠光体", "b", "b", "b"], "repeat": [0, 0, 1, 1]}
).assign(**dict.fromkeys(TASK.probability_columns, 0.5))


def test_a_page_gets_names_as_text():
    assert "珠光体</text>" in figures.svg(figures.roc_figure(ROWS, TASK)).decode()


@pytest.mark.parametrize("installed", [True, False])
def test_pixels_have_no_boxes_with_or_without_a_font(installed, monkeypatch):
    if not installed:
        monkeypatch.setattr(fonts, "_family_with", lambda letter: None)
    for figure in figures.outcome_figures(ROWS, TASK).values():
        with warnings.catch_warnings(action="error"):  # matplotlib warns of each box
            figures.png(figure)
        shown = "珠" if fonts._family_with("珠") else "<73E0>"
        assert any(shown in text.get_text() for text in figure.findobj(Text))


def test_counts_are_whole_over_repeats():
    assert figures.confusion_counts(ROWS, TASK).tolist() == [[1, 0], [0, 1]]
