"""sacreBLEU's per-sentence statistics and TER's shift search, for which it has no public API."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import sacrebleu
from sacrebleu.metrics import TER, lib_ter
from sacrebleu.metrics.base import Metric

# Maps hypothesis words to their edit distance from a fixed reference, and the trace of edit operations.
type EditDistance = Callable[[list[str]], tuple[int, str]]

REQUIRED_ATTRIBUTES = (
    (Metric, "_extract_corpus_statistics"),
    (Metric, "_compute_score_from_stats"),
    (TER, "_compute_segment_statistics"),
    (lib_ter, "_shift"),
    (lib_ter, "_MAX_SHIFT_CANDIDATES"),
    (lib_ter, "BeamEditDistance"),
)


def check_required_attributes() -> None:
    """Raise ImportError if the installed sacreBLEU lacks one of `REQUIRED_ATTRIBUTES`."""
    for owner, name in REQUIRED_ATTRIBUTES:
        if not hasattr(owner, name):
            raise ImportError(
                f"sacreBLEU {sacrebleu.__version__} has no {owner.__name__}.{name}, which keras-nmt requires. "
                "Install the version in keras-nmt's constraints.txt."
            )


check_required_attributes()

MAX_SHIFT_CANDIDATES: int = lib_ter._MAX_SHIFT_CANDIDATES


def extract_sentence_statistics(
    metric: Metric, translations: Sequence[str], references: Sequence[Sequence[str]]
) -> list[list[float]]:
    """Return the additive statistics of `metric`, shape (sentences, statistics)."""
    return metric._extract_corpus_statistics(translations, references)


def compute_score_from_statistics(metric: Metric, statistics: list[Any]) -> float:
    """Return the score for one row of `extract_sentence_statistics`, or for a sum of rows."""
    return metric._compute_score_from_stats(statistics).score


def create_banded_edit_distance(reference: list[str]) -> EditDistance:
    """Return TER's edit distance to `reference`, which searches only a band around the diagonal."""
    return lib_ter.BeamEditDistance(reference)


def find_best_shift(
    words: list[str], reference: list[str], edit_distance: EditDistance, candidate_count: int
) -> tuple[int, list[str], int]:
    """Return the reduction in `edit_distance`, the shifted `words`, and the updated `candidate_count`."""
    return lib_ter._shift(words, reference, edit_distance, candidate_count)


class CustomEditCountTER(TER):
    """sacreBLEU's TER, with the edit count of a sentence computed by a subclass."""

    @abstractmethod
    def count_edits(self, words: list[str], reference: list[str]) -> int:
        """Return the number of insertions, deletions, substitutions and shifts from `words` to `reference`."""

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[float]:
        references = ref_kwargs["ref_words"]
        edit_count = min(self.count_edits(hypothesis.split(), reference) for reference in references)
        return [edit_count, sum(map(len, references)) / len(references)]
