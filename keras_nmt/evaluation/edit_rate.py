"""A faster implementation of sacreBLEU's TER, with identical results.

TER tries up to 1,000 phrase shifts per sentence, and sacreBLEU scores each with a banded edit distance in Python.
The exact distance, computed in C++, is a lower bound of the banded one. So if the two agree on the shift that the
exact distance ranks first, sacreBLEU would have chosen that shift too.
"""

from rapidfuzz.distance import Levenshtein

from keras_nmt.compat.sacrebleu_internals import (
    MAX_SHIFT_CANDIDATES,
    CustomEditCountTER,
    EditDistance,
    create_banded_edit_distance,
    find_best_shift,
)

MAX_TER_TOKENS = 1000  # per sentence: time and memory are quadratic in its length


class FastTER(CustomEditCountTER):
    """A drop-in replacement for `sacrebleu.metrics.TER`."""

    def count_edits(self, words: list[str], reference: list[str]) -> int:
        if not reference:
            return len(words)
        banded_distance = create_banded_edit_distance(reference)
        shift_count = candidate_count = 0
        while True:
            lower_bound = _create_lower_bound(words, reference, banded_distance)
            gain, shifted_words, new_count = find_best_shift(words, reference, lower_bound, candidate_count)
            is_accepted = new_count < MAX_SHIFT_CANDIDATES and gain > 0
            if is_accepted and banded_distance(words)[0] - banded_distance(shifted_words)[0] != gain:
                gain, shifted_words, new_count = find_best_shift(words, reference, banded_distance, candidate_count)
            if new_count >= MAX_SHIFT_CANDIDATES or gain <= 0:
                return shift_count + banded_distance(words)[0]
            words, shift_count, candidate_count = shifted_words, shift_count + 1, new_count

    def is_within_limit(self, text: str) -> bool:
        """Return whether `text` has at most `MAX_TER_TOKENS` tokens."""
        return len(text) <= MAX_TER_TOKENS or len(self.tokenizer(text).split()) <= MAX_TER_TOKENS


def _create_lower_bound(original_words: list[str], reference: list[str], banded_distance: EditDistance) -> EditDistance:
    """Use the exact distance for shifted candidates: only `original_words` need an edit trace."""
    return lambda words: (
        banded_distance(words) if words is original_words else (Levenshtein.distance(words, reference), "")
    )
