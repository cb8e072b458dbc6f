"""Corpus statistics. A model directory can store them, so that its report does not need the corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from keras_nmt.data.cleaning import count_length_units
from keras_nmt.data.corpus import Corpus
from keras_nmt.data.readers import Pair
from keras_nmt.files import write_atomically
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import LANGUAGES, Language

PROFILE_FILENAME = "corpus.json"
_MAX_ENCODED_PAIRS = 100_000

Histograms = dict[Language, dict[int, int]]


class CorpusProfile(BaseModel):
    """Length and token histograms. They contain no text, so they can be distributed when the corpus cannot.

    The field names are the keys of `corpus.json`.
    """

    fingerprint: str = ""
    counts: dict[str, Any] = {}  # the result of Corpus.get_counts()
    lengths_read: Histograms = {}  # sentence count by length, before cleaning
    lengths: Histograms  # the same for the training split
    pairs_encoded: int
    token_counts: Histograms  # by token id

    @classmethod
    def from_pairs(cls, pairs: Sequence[Pair], dictionaries: Dictionaries) -> Self:
        """Profile normalized `pairs`. Token counts come from an evenly spaced sample of at most 100,000."""
        sample = pairs[:: -(-len(pairs) // _MAX_ENCODED_PAIRS)]
        token_counts: Histograms = {
            language: Counter(chain.from_iterable(map(dictionaries[language].encode, _iterate_texts(sample, language))))
            for language in LANGUAGES
        }
        return cls(lengths=_count_lengths(pairs), pairs_encoded=len(sample), token_counts=token_counts)

    @classmethod
    def from_corpus(cls, corpus: Corpus, model_directory: ModelDirectory) -> Self:
        """Profile the training split of `corpus`, and add the cleaning counts and the lengths before cleaning."""
        data_config = model_directory.config.data
        profile = cls.from_pairs(corpus.train, model_directory.dictionaries)
        held_out_pairs = [] if data_config.dev else corpus.dev + ([] if data_config.test else corpus.test)
        removed_lengths = _count_lengths(chain(held_out_pairs, (pair for _, pair in corpus.dropped)))
        lengths_read = {
            language: dict(Counter(profile.lengths[language]) + Counter(removed_lengths[language]))
            for language in LANGUAGES
        }
        return profile.model_copy(
            update={"fingerprint": corpus.fingerprint, "counts": corpus.get_counts(), "lengths_read": lengths_read}
        )

    @classmethod
    def load(cls, model_directory: ModelDirectory) -> Self | None:
        """Return the stored profile, or `None` if it is missing, invalid or has another corpus's fingerprint."""
        try:
            profile = cls.model_validate_json((model_directory.path / PROFILE_FILENAME).read_bytes())
        except FileNotFoundError, ValidationError:
            return None
        return profile if profile.fingerprint == model_directory.corpus_fingerprint else None

    def save(self, model_directory: ModelDirectory) -> None:
        with write_atomically(model_directory.path / PROFILE_FILENAME) as temporary_path:
            temporary_path.write_bytes(self.model_dump_json().encode() + b"\n")


def _iterate_texts(pairs: Iterable[Pair], language: Language) -> Iterator[str]:
    return (getattr(pair, language) for pair in pairs)


def _count_lengths(pairs: Iterable[Pair]) -> Histograms:
    histograms: dict[Language, Counter[int]] = {language: Counter() for language in LANGUAGES}
    for pair in pairs:
        for language in LANGUAGES:
            histograms[language][count_length_units(getattr(pair, language))] += 1
    return {language: dict(sorted(histograms[language].items())) for language in LANGUAGES}
