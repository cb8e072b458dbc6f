"""Synonym replacement in a batch of source ids (B, S), from a thesaurus or from nearest-neighbor embeddings."""

import logging
import re
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from keras_nmt.data.augmentation.thesaurus import Thesaurus
from keras_nmt.data.ragged_array import RaggedArray, concatenate_ranges
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import HAN, LANGUAGE_NAMES, LATIN, Language, detect_language
from keras_nmt.text.placeholders import PLACEHOLDERS
from keras_nmt.text.pretokenizers import SPACE_MARKER

logger = logging.getLogger(__name__)

_MAX_ENTRY_TOKENS = 8
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)
_NEIGHBOR_COUNT = 3
_MIN_COSINE = 0.4  # untrained embeddings are less similar than this, so nothing is replaced early in training
_get_threadpool_controller = cache(ThreadpoolController)

_WORD_PATTERNS = {"zh": f"{SPACE_MARKER}?[{HAN}]+", "en": f"{SPACE_MARKER}[{LATIN}]+"}
_NUMERAL_PATTERN = ".*[〇零一二两三四五六七八九十百千万亿].*"  # its nearest neighbors are other numbers
_SAMPLE_TOKENS = 1_000_000
_FUNCTION_WORD_FRACTION = 0.04  # the most frequent words are skipped: the nearest neighbor of `is` is `was`
_MAX_CONTENT_WORDS = 8000  # bounds the neighbor search in a large vocabulary


class TokenClassifier:
    """Classifies the token ids of a source language for augmentation, with boolean lookup tables."""

    def __init__(self, dictionaries: Dictionaries, language: Language) -> None:
        self.tokenizer, special_ids = dictionaries[language], dictionaries.special
        self.pad_id = special_ids.pad
        self._vocabulary_size = dictionaries.get_embedding_row_count(language)
        self._is_digit = self._match_vocabulary(r".*\d.*")
        self._continues_word = self._match_vocabulary(rf"[{LATIN}\d'-].*" if language == "en" else "")

        self._is_protected = self._is_digit.copy()
        self._is_protected[[special_ids.pad, special_ids.unknown, special_ids.end, *self.tokenizer.prefix_ids]] = True
        # An imported model encodes a placeholder as several ordinary tokens.
        self._is_protected[self.tokenizer.encode(f"{PLACEHOLDERS} {' '.join(PLACEHOLDERS)}")] = True

    def find_content_words(self, corpus_ids: np.ndarray) -> np.ndarray:
        """Return the sorted ids that `corpus_ids` mostly uses as whole words, excluding the most frequent."""
        sample = corpus_ids[None, :_SAMPLE_TOKENS]
        counts, word_final_counts = (
            np.bincount(ids, minlength=self._vocabulary_size)
            for ids in (sample[0], sample[self.get_word_end_mask(sample)])
        )
        is_word = (
            self._match_vocabulary(_WORD_PATTERNS[self.tokenizer.language])
            & ~self._match_vocabulary(_NUMERAL_PATTERN)
            & ~self._is_protected
        )
        word_ids = np.flatnonzero(is_word & (2 * word_final_counts > counts))
        ids_by_frequency = word_ids[np.argsort(-counts[word_ids], kind="stable")]
        return np.sort(ids_by_frequency[int(_FUNCTION_WORD_FRACTION * len(word_ids)) : _MAX_CONTENT_WORDS])

    def get_mutable_mask(self, source: np.ndarray) -> np.ndarray:
        """Mask `source` (B, S): False at special tokens, placeholders, digits and separators between digits."""
        digit_mask = self._is_digit[source]
        return ~self._is_protected[source] & ~(np.roll(digit_mask, 1, axis=1) & np.roll(digit_mask, -1, axis=1))

    def are_mutable(self, ids: list[int]) -> bool:
        """Whether `ids` contains no protected token."""
        return not self._is_protected[ids].any()

    def get_word_end_mask(self, source: np.ndarray) -> np.ndarray:
        """Mask `source` (B, S): True at word-final tokens. In Chinese, any token may be word-final."""
        return ~np.roll(self._continues_word[source], -1, axis=1)

    def _match_vocabulary(self, pattern: str) -> np.ndarray:
        fullmatch, mask = re.compile(pattern).fullmatch, np.zeros(self._vocabulary_size, bool)
        mask[[index for token, index in self.tokenizer.vocabulary.items() if fullmatch(token)]] = True
        return mask


class ThesaurusSynonyms:
    """Replaces thesaurus entries, which may span several tokens, by their synonyms.

    Where entries overlap, the leftmost and then the longest takes precedence.

    Args:
        thesaurus: The synonyms of each word. Words of the other language are ignored.
        classifier: The token classifier of the source language.
    """

    def __init__(self, thesaurus: Thesaurus, classifier: TokenClassifier) -> None:
        self._classifier = classifier
        language, encode_word = classifier.tokenizer.language, cache(self._encode_word)
        row_by_ids: dict[tuple[int, ...], int] = {}  # row in `_synonym_ids`
        entries: dict[tuple[int, ...], list[int]] = {}
        for word, synonyms in thesaurus.items():
            # Skip single characters: ids cannot distinguish the word 好 from a part of 爱好.
            if len(word) > 1 and detect_language(word) == language and (entry := encode_word(word)):
                encoded_synonyms = (ids for ids in map(encode_word, synonyms) if ids and ids != entry)
                entries[entry] = [row_by_ids.setdefault(ids, len(row_by_ids)) for ids in encoded_synonyms]
        usable_count = sum(map(bool, entries.values()))
        logger.info(f"{LANGUAGE_NAMES[language]} words with synonyms that the model can spell: {usable_count:,}.")

        hashes = np.array([_hash_ids(entry) for entry in entries], np.uint64)
        order = np.argsort(hashes)
        self._entry_hashes = hashes[order]
        self._synonym_indices = RaggedArray.from_lists(list(entries.values())).take(order)
        self._synonym_ids = RaggedArray.from_lists(list(row_by_ids))
        self._max_entry_length = max(map(len, entries), default=0)

    def _encode_word(self, word: str) -> tuple[int, ...]:
        """Return the mid-sentence ids of `word`, or () if it is too long or has an unknown or protected token."""
        tokenizer = self._classifier.tokenizer
        comma = ", " if tokenizer.language == "en" else "，"
        ids = tokenizer.encode(comma + word)[len(tokenizer.encode(comma.strip())) :]
        return tuple(ids) if len(ids) <= _MAX_ENTRY_TOKENS and self._classifier.are_mutable(ids) else ()

    def replace(self, source: np.ndarray, rate: float, generator: np.random.Generator) -> np.ndarray:
        """Return a copy of `source` (B, S) in which each entry is replaced with probability `rate`."""
        entry_indices, entry_lengths = self._find_entries(source)
        rows, columns = np.nonzero((entry_lengths > 0) & (generator.random(source.shape) < rate))
        choices = self._synonym_indices.take(entry_indices[rows, columns])
        rows, columns, counts = (values[choices.lengths > 0] for values in (rows, columns, choices.lengths))
        replacements = self._synonym_ids.take(choices.ids[np.cumsum(counts) - 1 - generator.integers(counts)])
        old_lengths = entry_lengths[rows, columns]

        # A sentence that would exceed the batch width keeps only replacements that do not lengthen it.
        growth = replacements.lengths - old_lengths
        overflows = np.bincount(rows, growth, len(source)) > (source == self._classifier.pad_id).sum(axis=1)
        accepted_indices = np.flatnonzero(~overflows[rows] | (growth <= 0))
        return _splice_tokens(
            source,
            rows[accepted_indices],
            columns[accepted_indices],
            old_lengths[accepted_indices],
            replacements.take(accepted_indices),
            self._classifier.pad_id,
        )

    def _find_entries(self, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index and the token count of the entry at each position, both (B, S). The count is 0 if none."""
        entry_indices, entry_lengths = np.zeros(source.shape, np.int64), np.zeros(source.shape, np.int64)
        hashes, word_end_mask, width = (
            np.zeros(source.shape, np.uint64),
            self._classifier.get_word_end_mask(source),
            source.shape[1],
        )
        for offset in range(min(self._max_entry_length, width)):
            hashes = hashes[:, : width - offset] * _HASH_BASE + source[:, offset:].astype(np.uint64) + np.uint64(1)
            indices = np.searchsorted(self._entry_hashes, hashes) % len(self._entry_hashes)
            rows, columns = np.nonzero((self._entry_hashes[indices] == hashes) & word_end_mask[:, offset:])
            entry_indices[rows, columns], entry_lengths[rows, columns] = indices[rows, columns], offset + 1
        covered_ends = np.maximum.accumulate(np.arange(width) + entry_lengths, axis=1)
        entry_lengths[:, 1:] *= covered_ends[:, :-1] <= np.arange(1, width)
        return entry_indices, entry_lengths


def _hash_ids(ids: tuple[int, ...]) -> int:
    return sum((token_id + 1) * int(_HASH_BASE) ** power for power, token_id in enumerate(reversed(ids))) % 2**64


def _splice_tokens(
    source: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    old_lengths: np.ndarray,
    replacements: RaggedArray,
    pad_id: int,
) -> np.ndarray:
    """Replace the `old_lengths` tokens that start at (`rows`, `columns`) by `replacements`."""
    keep_mask = source != pad_id
    keep_mask[np.repeat(rows, old_lengths), np.repeat(columns, old_lengths) + concatenate_ranges(old_lengths)] = False
    output_counts = keep_mask.astype(np.int64)  # the number of output tokens per input position
    output_counts[rows, columns] = replacements.lengths
    output_columns = np.cumsum(output_counts, axis=1) - output_counts
    spliced = np.full_like(source, pad_id)
    spliced[np.nonzero(keep_mask)[0], output_columns[keep_mask]] = source[keep_mask]
    spliced[
        np.repeat(rows, replacements.lengths),
        np.repeat(output_columns[rows, columns], replacements.lengths) + concatenate_ranges(replacements.lengths),
    ] = replacements.ids
    return spliced


class EmbeddingSynonyms:
    """Replaces words by one of their nearest neighbors in cosine similarity, which may be an antonym.

    Args:
        embeddings: The source embedding table, shape (V, D).
        word_ids: The sorted ids that may be replaced and may replace others, shape (W,).
        classifier: The token classifier of the source language.
    """

    def __init__(self, embeddings: np.ndarray, word_ids: np.ndarray, classifier: TokenClassifier) -> None:
        self._classifier = classifier
        self._word_ids = word_ids
        vectors = embeddings[word_ids].astype(np.float32, copy=False)  # (W, D)
        vectors -= vectors.sum(axis=0) / max(1, len(vectors))  # centering removes their common direction
        self._vectors = vectors / (np.sqrt(np.einsum("wd,wd->w", vectors, vectors))[:, None] + 1e-9)

    def replace(self, source: np.ndarray, rate: float, generator: np.random.Generator) -> np.ndarray:
        """Return `source` (B, S) with each word replaced with probability `rate`. The input is not modified."""
        word_ids = self._word_ids
        is_word = (
            np.isin(source, word_ids)
            & self._classifier.get_mutable_mask(source)
            & self._classifier.get_word_end_mask(source)
        )
        replace_mask = is_word & (generator.random(source.shape) < rate)
        if not replace_mask.any():
            return source
        old_indices = np.searchsorted(word_ids, source[replace_mask])
        with _get_threadpool_controller().limit(limits=1, user_api="blas"):  # BLAS threads would spin
            cosines = self._vectors[old_indices] @ self._vectors.T  # (N, W)
        new_indices, nearest, rows = old_indices, old_indices, np.arange(len(old_indices))
        for rank in range(1, _NEIGHBOR_COUNT + 1):  # reservoir sampling: each neighbor is equally likely
            cosines[rows, nearest] = -1
            nearest = cosines.argmax(axis=1)
            is_selected = (cosines[rows, nearest] >= _MIN_COSINE) & (generator.random(len(old_indices)) < 1 / rank)
            new_indices = np.where(is_selected, nearest, new_indices)
        replaced = source.copy()
        replaced[replace_mask] = word_ids[new_indices]
        return replaced
