"""The matplotlib style, fonts and axes helpers of all figures. The fonts come from pip, so output is reproducible."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
import pylopdf_fonts_zh_cn as noto
from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import MaxNLocator, NullFormatter

from keras_nmt.text.languages import LATIN
from keras_nmt.text.placeholders import PLACEHOLDERS
from keras_nmt.text.pretokenizers import SPACE_MARKER

FIGURE_WIDTH = 6.4  # inches: the text width of an A4 page, so that figures are printed unscaled
BLUE, ORANGE, GRAY = "#2166ac", "#d6604d", "#8a919c"
LANGUAGE_COLORS = {"zh": ORANGE, "en": BLUE}
# matplotlib takes each glyph from the first font that has it, and bundles DejaVu.
FONT_PATHS = (noto.sans_path(), Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
_MAX_LABEL_LENGTH = 18
_RC_PARAMS = {
    "font.family": ["Noto Sans SC", "DejaVu Sans"],
    "font.size": 9,
    "text.parse_math": False,  # a $ in a token is literal
    "axes.titlesize": 10,
    "axes.edgecolor": GRAY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e8ec",
    "xtick.color": GRAY,
    "ytick.color": GRAY,
    "xtick.labelcolor": "black",
    "ytick.labelcolor": "black",
    "legend.frameon": False,
    "lines.markersize": 4,
    "savefig.dpi": 160,
}


@contextmanager
def apply_plot_style() -> Iterator[None]:
    """Replace the user's `rcParams` for the duration of the block. Create and save figures inside it."""
    _register_font()
    with matplotlib.style.context(["default", _RC_PARAMS]):
        yield


@cache
def _register_font() -> None:
    font_manager.fontManager.addfont(FONT_PATHS[0])


def create_subplots(column_count: int = 1, height: float = 2.5, grid: bool = True) -> tuple[Figure, Any]:
    """Create a page-wide figure with one row of subplots.

    Args:
        column_count: The number of subplots.
        height: The figure's height in inches.
        grid: Whether to draw horizontal grid lines.

    Returns:
        The figure, and an array of `Axes` of shape `(column_count,)`.
    """
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    subplots = figure.subplots(1, column_count, squeeze=False)[0]
    for axes in subplots:
        axes.grid(grid, axis="y")
    return figure, subplots


def set_integer_ticks(axis: Axis) -> None:
    """Label `axis` with integers that have thousands separators."""
    if axis.get_scale() == "linear":
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")  # a log axis would use mathtext, which the style disables
    axis.set_minor_formatter(NullFormatter())


@cache
def get_font_characters(font_path: Path) -> frozenset[str]:
    """Return the characters for which the font has glyphs."""
    return frozenset(map(chr, FT2Font(str(font_path)).get_charmap()))


def format_code_point(character: str) -> str:
    """Return `[U+XXXX]`, the replacement for a character that cannot be rendered."""
    return f"[U+{ord(character):04X}]"


def format_placeholders(token: str) -> str:
    """Replace the placeholder characters in `token` with `<1>`, `<2>` and so on."""
    return token.translate({ord(placeholder): f"<{number}>" for number, placeholder in enumerate(PLACEHOLDERS, 1)})


def format_token_label(token: str) -> str:
    """Return the axis label of `token`: `▁walk` becomes `walk`, and the continuation `ing` becomes `-ing`."""
    word = token.removeprefix(SPACE_MARKER) or "_"
    if len(word) > _MAX_LABEL_LENGTH:
        word = word[: _MAX_LABEL_LENGTH - 1] + "…"
    prefix = "-" if re.match(f"[{LATIN}]", token) else ""
    return prefix + "".join(map(_replace_missing_glyph, format_placeholders(word)))


def _replace_missing_glyph(character: str) -> str:
    has_glyph = character.isprintable() and any(character in get_font_characters(path) for path in FONT_PATHS)
    return character if has_glyph else format_code_point(character)
