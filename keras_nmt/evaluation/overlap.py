"""Counting the test pairs that share a sentence with a model's training data."""

import logging
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from keras_nmt.data.corpus_filter import hash_sentences
from keras_nmt.data.hash_set import HashSet
from keras_nmt.data.storage import TextPair
from keras_nmt.evaluation.provenance import filter_training_files
from keras_nmt.evaluation.training_record import RECORD_FILENAME, load_training_record
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.normalise import normalise

logger = logging.getLogger(__name__)

# The probability of reporting false positives as overlap. The level for pairs lets one copied pair in 5,000 count.
_PAIR_SIGNIFICANCE, _SENTENCE_SIGNIFICANCE = 1e-2, 1e-4


class Overlap(NamedTuple):
    """The overlap of a test set with one model's training data. The field names are JSON keys."""

    model: str
    pairs: int | None  # with either sentence in the training data; None if none was found and `complete` is false
    both_sides: int | None  # those of `pairs` with both sentences in it
    complete: bool  # whether all training data is known, that of a fine-tuned model's ancestors included

    def format_count(self) -> str:
        return "unknown" if self.pairs is None else f"{'' if self.complete else 'at least '}{self.pairs:,}"


def measure_overlap(model: ModelDirectory, pairs: Iterable[TextPair]) -> Overlap:
    """Count the raw (zh, en) `pairs` that `model` was trained on, ignoring case, spacing, punctuation and script."""
    record = load_training_record(model)
    sentences = (text for zh, en in pairs for text in (normalise(zh, "zh"), normalise(en, "en")))
    hashes = hash_sentences(sentences).reshape(-1, 2)  # (pairs, sides)
    is_match, false_positive_count = np.zeros(hashes.shape, bool), 0.0
    for hash_set in record.hash_sets:
        set_matches, set_false_positive_count = _find_matches(hash_set, hashes)
        is_match |= set_matches
        false_positive_count += set_false_positive_count
    both_sides_count = int(is_match.all(axis=1).sum())
    pair_count = max(
        both_sides_count, round(int(is_match.any(axis=1).sum()) - false_positive_count), int(is_match.any())
    )
    if not pair_count and not record.is_complete:
        return Overlap(str(model.path), None, None, complete=False)
    return Overlap(str(model.path), pair_count, both_sides_count, record.is_complete)


def warn_of_overlap(overlap: Overlap, model: ModelDirectory, data_filenames: list[str]) -> None:
    """Warn if `overlap` is nonzero or unknown. It is no error, since a score on training data measures overfitting."""
    if overlap.pairs:
        logger.warning(
            f"{model.path} was trained on a sentence of {overlap.format_count()} of the test pairs "
            f"(on both sentences of {overlap.both_sides:,}), so its scores are too high."
        )
    elif overlap.pairs is None and (training_files := filter_training_files(model, data_filenames)):
        logger.warning(f"{model.path} was trained on {' and '.join(training_files)}, so its scores there are too high.")
    elif overlap.pairs is None:
        logger.warning(
            f"Overlap with the training data of {model.path} is unknown: it, or a model that it was fine-tuned from, "
            f"has no {RECORD_FILENAME}, and that model's corpus was not found."
        )


def _find_matches(hash_set: HashSet, hashes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mask of significant matches, shape (pairs, sides), and its expected number of false positives."""
    false_positive_rate = hash_set.false_positive_rate
    is_match = hash_set.contains(hashes) & (hashes != hash_sentences([""]))  # punctuation alone is no sentence
    is_copy = is_match.all(axis=1)
    # Repeated sentences are not independent trials, so distinct ones are counted.
    other_hashes = np.setdiff1d(hashes[~is_copy], hashes[is_copy])
    match_count = len(np.intersect1d(other_hashes, hashes[is_match]))
    if _is_significant(match_count, false_positive_rate * len(other_hashes), _SENTENCE_SIGNIFICANCE):
        return is_match, 2 * false_positive_rate * int((~is_match.any(axis=1)).sum())
    copy_count = len(np.unique(hashes[is_copy], axis=0))
    if _is_significant(copy_count, false_positive_rate**2 * len(hashes), _PAIR_SIGNIFICANCE):
        return is_match & np.isin(hashes, hashes[is_copy]), 0.0
    return np.zeros_like(is_match), 0.0


def _is_significant(count: int, mean: float, significance: float) -> bool:
    """Whether a Poisson variable with this `mean` reaches `count` with a probability below `significance`."""
    if not count or not mean:
        return bool(count)
    lower_tail = sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(count))
    return 1 - lower_tail < significance
