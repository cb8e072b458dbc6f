"""The result types of `Translator`."""

from typing import NamedTuple

import numpy as np


class Alternative(NamedTuple):
    """An entry of an n-best list. `score` is defined as in `PairScore`."""

    text: str
    score: float


class Link(NamedTuple):
    """An aligned word pair, as `(start, end)` character offsets into the source and the translation."""

    source: tuple[int, int]
    target: tuple[int, int]


class Translation(NamedTuple):
    """The result of `Translator.translate_in_detail` for one text. `to` is the target language code."""

    source: str
    text: str
    to: str
    score: float | None  # as in `PairScore`, or None if the text was copied verbatim
    alternatives: list[Alternative]
    alignment: list[Link]


class Attention(NamedTuple):
    """The cross-attention weights of one segment. Both token lists include the end token."""

    source: list[str]
    target: list[str]
    weights: np.ndarray  # (layers, heads, target_length, source_length)
    padding_weight: float  # the mean total weight of the padding positions


class PairScore(NamedTuple):
    """The result of `Translator.score` for one sentence pair."""

    log_probability: float  # natural logarithm
    tokens: int  # the target's token count, including the end token
    score: float  # log_probability / tokens ** length_penalty, the ranking criterion of beam search
