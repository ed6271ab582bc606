"""Figures for TensorBoard and the report. None needs a display."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import roc_curve
from sklearn.preprocessing import StandardScaler

from texture_lightning.data.task import Task
from texture_lightning.evaluation.predictions import first_repeat
from texture_lightning.report.fonts import choose_fonts, spell_out_missing
from texture_lightning.report.formats import target_name

_MAX_LEGEND_ENTRIES = 12
_MAX_LABEL = 28


def colours(count: int) -> np.ndarray:
    """Return RGBA colours for so many classes, the same in every figure."""
    if count <= 10:
        return colormaps["tab10"](np.arange(count))
    return colormaps["turbo"](np.linspace(0, 1, count))


def label(text: object) -> str:
    """Shorten a user's text, and keep matplotlib from reading it as mathematics."""
    text = str(text)
    text = text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "…"
    return text.replace("$", r"\$")


def png(figure: Figure) -> bytes:
    """Draw a figure as pixels. Letters that no installed font has are spelled as code points."""
    choose_fonts(figure)
    spell_out_missing(figure)
    with io.BytesIO() as file:
        figure.savefig(file, format="png", dpi=100, bbox_inches="tight")
        return file.getvalue()


def svg(figure: Figure) -> bytes:
    """Draw a figure with its text left as text, for which a browser finds fonts of its own."""
    choose_fonts(figure)  # they still measure it
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
        return file.getvalue()


def outcome_figures(rows: pd.DataFrame, task: Task) -> dict[str, Figure]:
    """Return the figures that show how rows of a prediction table turned out."""
    if task.numeric:
        return {"parity": parity_figure(rows, task)}
    return {"confusion_matrix": confusion_figure(rows, task), "roc": roc_figure(rows, task)}


def confusion_counts(rows: pd.DataFrame, task: Task) -> np.ndarray:
    """Count the first repeat's rows by true and predicted class."""
    rows, counts = first_repeat(rows), np.zeros((task.n_outputs,) * 2, int)
    np.add.at(counts, (task.encode(rows["target"]), task.encode(rows["prediction"])), 1)
    return counts


def confusion_figure(rows: pd.DataFrame, task: Task) -> Figure:
    """Count rows by true and predicted class, shaded by share of the true class."""
    k, counts = task.n_outputs, confusion_counts(rows, task)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-9)
    figure, axes = _axes("Confusion matrix", "Predicted", "True", max(3.2, 0.36 * k))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [label(name) for name in task.class_names]
    axes.set_xticks(range(k), names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(k), names)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.6 else "black"
        text = str(counts[row, column])
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    return figure


def roc_figure(rows: pd.DataFrame, task: Task) -> Figure:
    """Draw each class against the rest."""
    figure, axes = _axes("ROC, each class against the rest", "False positives", "True positives")
    axes.plot([0, 1], [0, 1], color="0.8", linestyle="--")
    lines = {}
    for name, colour in zip(task.class_names, colours(task.n_outputs), strict=True):
        own = rows["target"] == name
        if own.any() and not own.all():
            lines[name] = axes.plot(*roc_curve(own, rows[f"p_{name}"])[:2], color=colour)[0]
    _legend(axes, lines)
    return figure


def parity_figure(rows: pd.DataFrame, task: Task) -> Figure:
    """Plot predicted against true values."""
    unit = f" ({label(task.unit)})" if task.unit else ""
    figure, axes = _axes(label(target_name(task)), f"True{unit}", f"Predicted{unit}")
    span = rows["target"].min(), rows["target"].max()
    axes.plot(span, span, color="0.6", linestyle="--")
    axes.scatter(rows["target"], rows["prediction"], s=12, alpha=0.5, linewidths=0)
    if task.log_target:
        axes.set(xscale="log", yscale="log")
        narrow = span[1] < 300 * span[0]
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())
    return figure


def embed(features: np.ndarray) -> np.ndarray:
    """Lay standardised features out in two dimensions with t-SNE."""
    if not features.size:
        return np.zeros((len(features), 2))
    points = StandardScaler().fit_transform(features.astype(float))
    points = points[:, points.std(axis=0) > 0.5]  # constant features would fill PCA with noise
    if len(points) < 5 or points.shape[1] <= 2:
        return np.pad(points, ((0, 0), (0, 2)))[:, :2]
    points = PCA(min(30, *points.shape), random_state=0).fit_transform(points)
    perplexity = min(20, (len(points) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=400, random_state=0).fit_transform(points)


def embedding_figure(
    points: np.ndarray, values: pd.Series, order: Sequence[str], by: str
) -> Figure:
    """Colour embedded tiles by the names in `order` or, without any, by numeric value."""
    figure, axes = _axes(f"t-SNE of the features, by {by}", "", "")
    axes.set(xticks=[], yticks=[])
    x, y = points.T
    if not order:
        figure.colorbar(axes.scatter(x, y, c=values, s=12, linewidths=0))
    dots = {}
    for name, colour in zip(order, colours(len(order)), strict=True):
        own = (values == name).to_numpy()
        dots[name] = axes.scatter(x[own], y[own], color=colour, s=12, linewidths=0)
    _legend(axes, dots)
    return figure


def _axes(title: str, x: str, y: str, inches: float = 3.2) -> tuple[Figure, Axes]:
    figure = Figure((inches, inches))
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    axes.set_title(title, fontsize=10)
    return figure, axes


def _legend(axes: Axes, artists: dict) -> None:
    if 0 < len(artists) <= _MAX_LEGEND_ENTRIES:
        names = [f" {label(name)}" for name in artists]  # a leading underscore would hide one
        axes.legend(
            artists.values(),
            names,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize=8,
        )
