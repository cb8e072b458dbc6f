"""The report's document model. Sections yield these blocks, and the HTML and LaTeX templates render them.

Every string is plain text. Only the templates emit markup, so corpus text cannot inject any.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from matplotlib.figure import Figure

from keras_nmt.evaluation.analysis import DiffSpan
from keras_nmt.reporting.localization import Localizer

_MAX_CELL_LENGTH = 300  # characters; a table row must fit on a page


@dataclass
class Heading:
    text: str


@dataclass
class Paragraph:
    text: str


@dataclass
class Note:
    """A highlighted paragraph about missing data or a caveat of the results."""

    text: str


@dataclass
class Command:
    text: str


@dataclass
class FigureBlock:
    name: str  # the stem of its PNG and PDF files
    caption: str
    figure: Figure


class DiffCell(NamedTuple):
    """A table cell with a sentence whose differing spans are highlighted."""

    spans: Sequence[DiffSpan]
    color: Literal["green", "red"]


class TokenCell(NamedTuple):
    """A table cell with one box per token. Differing tokens are highlighted."""

    tokens: Sequence[DiffSpan]


@dataclass
class Table:
    """A captioned table.

    Args:
        column_spec: One letter per column. `l` and `r` fit their content, aligned left and right; `e` wraps at a
            narrow fixed width; the `p` columns wrap and divide the remaining width.
    """

    caption: str
    header: Sequence[str]
    column_spec: str
    rows: Sequence[Sequence[str | DiffCell | TokenCell]]
    footer: Sequence[str] = ()


Block = Heading | Paragraph | Note | Command | FigureBlock | Table


class Section(NamedTuple):
    title: str
    blocks: list[Block]


class Document(NamedTuple):
    title: str
    subtitle: str
    summary: str
    sections: list[Section]
    localizer: Localizer

    @property
    def figures(self) -> list[FigureBlock]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, FigureBlock)]


def truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_CELL_LENGTH else text[:_MAX_CELL_LENGTH] + " […]"


def format_percentage(count: float, total: float) -> str:
    return f"{count / total:.2%}" if total else "–"
