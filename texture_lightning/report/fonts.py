"""Keeps letters that matplotlib's own font lacks, such as Chinese, from being drawn as boxes."""

from functools import cache
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text


def choose_fonts(figure: Figure) -> None:
    """Add to each text of a figure the installed fonts that have its letters."""
    for text in figure.findobj(Text):
        if foreign := _foreign(text.get_text()):
            families = sorted(filter(None, set(map(_family_with, foreign))))
            text.set_fontfamily([*text.get_fontfamily(), *families])


def spell_out_missing(figure: Figure) -> None:
    """Write the letters that no installed font has as their code points."""
    texts = figure.findobj(Text)
    letters = _foreign("".join(text.get_text() for text in texts))
    spelling = {ord(own): f"<{ord(own):04X}>" for own in letters if not _family_with(own)}
    # A tick's text is set anew by its axis whenever it is drawn.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        names = [tick.get_text() for tick in axis.get_ticklabels()] if spelling else []
        if (spelled := [name.translate(spelling) for name in names]) != names:
            axis.set_ticklabels(spelled)
    for text in texts:
        text.set_text(text.get_text().translate(spelling))


def _foreign(text: str) -> set[str]:
    own = {letter for letter in text if not letter.isascii()}
    return {letter for letter in own if not _has(findfont("DejaVu Sans"), letter)}


@cache
def _family_with(letter: str) -> str | None:
    # Last Resort has a box for every letter.
    fonts = (font for font in fontManager.ttflist if "Last Resort" not in font.name)
    usual = sorted(fonts, key=lambda font: (font.weight != 400, "Sans" not in font.name, font.name))
    present = (font for font in usual if Path(font.fname).is_file())  # the list may be old
    return next((font.name for font in present if _has(font.fname, letter)), None)


def _has(file: str, letter: str) -> bool:
    return bool(get_font(file).get_char_index(ord(letter)))
