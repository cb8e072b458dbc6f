"""Learning dictionaries and encoding a corpus as token ids, cached by content and settings."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np

from keras_nmt.cache import get_or_create_entry
from keras_nmt.config import Config
from keras_nmt.data.batching import Ids
from keras_nmt.data.corpus import CLEANING_SETTINGS, Corpus
from keras_nmt.data.parallel import WorkerPool, run_in_subprocess
from keras_nmt.data.placeholder_pairs import generate_placeholder_pairs
from keras_nmt.data.ragged_array import RaggedArray
from keras_nmt.data.readers import Pair
from keras_nmt.data.storage import PairFile, Spool, TextPair
from keras_nmt.files import compute_file_hash
from keras_nmt.text.bpe_tokenizer import BpeTokenizer
from keras_nmt.text.casing import Casing
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import LANGUAGES, Language
from keras_nmt.text.tokenizer import Tokenizer

_MIN_PAIRS_FOR_SUBPROCESS = 10_000
_CACHE_DEPENDENCIES = ["config", "files", "text", "data"]
_DROPOUT_SAMPLES_PER_WORD = 16  # BPE dropout chooses among this many random segmentations of each word
_MIN_MERGE_COUNT = 3
# A subword added to a trained model has an untrained embedding, so it needs more occurrences.
_MIN_ADDED_MERGE_COUNT = 20

SyntheticPairs = Mapping[Language, PairFile]  # back-translated pairs, by target language
type Words = dict[Language, list[list[str]]]  # each sentence's words, in each language
type _WordStreams = dict[Language, WordStream]
type _IndexedSentences = tuple[list[str], RaggedArray]  # distinct words, and sentences as indices into that list


@dataclass(frozen=True)
class EncodedCorpus:
    """A corpus as token ids.

    Attributes:
        dictionaries: The tokenizers that encoded it.
        ids: The training pairs, followed by the extra pairs and the BPE dropout copies.
        synthetic: The back-translated pairs, by target language.
    """

    dictionaries: Dictionaries
    ids: Ids
    synthetic: Mapping[Language, Ids] = field(default_factory=dict)


def encode_corpus(
    corpus: Corpus,
    config: Config,
    existing_dictionaries: Dictionaries | None = None,
    extend: bool = False,
    synthetic: SyntheticPairs | None = None,
) -> EncodedCorpus:
    """Learn or reuse dictionaries and encode a corpus. Both results are cached on disk.

    Args:
        corpus: The cleaned corpus.
        config: Determines the tokenizers and the extra pairs.
        existing_dictionaries: Dictionaries to use instead of learning new ones.
        extend: Whether to add this corpus's missing merges and tokens to `existing_dictionaries`.
        synthetic: Back-translated pairs, by target language.

    Returns:
        The dictionaries and the memory-mapped token ids.
    """
    synthetic = synthetic or {}
    content_key = [
        corpus.fingerprint,
        {language: compute_file_hash(pairs.path) for language, pairs in synthetic.items()},
    ]
    extra_pair_settings = config.data.model_dump(exclude={"train", "dev", "test", *CLEANING_SETTINGS})

    def get_or_create_ids(write_entry: Callable[[Path], None], dictionaries: Dictionaries) -> Path:
        """The key is the dictionaries' content, not their origin, so that a resumed run hits the cache."""
        return get_or_create_entry(
            "prepared",
            [content_key, dictionaries.compute_hashes(), extra_pair_settings],
            _CACHE_DEPENDENCIES,
            write_entry,
        )

    def write_dictionaries(directory: Path) -> None:
        with open_preprocessor(corpus, config, existing_dictionaries, synthetic, directory) as preprocessor:
            learned_dictionaries = preprocessor.learn_dictionaries()
            learned_dictionaries.save(directory)
            # Encoding now reuses the word streams.
            get_or_create_ids(partial(preprocessor.write_ids, learned_dictionaries), learned_dictionaries)

    def write_token_ids(directory: Path) -> None:
        with open_preprocessor(corpus, config, dictionaries, synthetic, directory) as preprocessor:
            preprocessor.write_ids(dictionaries, directory)

    if existing_dictionaries and not extend:
        dictionaries = existing_dictionaries
    else:
        cache_inputs = [
            content_key,
            config.text.model_dump(),
            config.shares_ids,
            existing_dictionaries and existing_dictionaries.compute_hashes(),
        ]
        dictionaries = Dictionaries.load(
            get_or_create_entry("dictionaries", cache_inputs, _CACHE_DEPENDENCIES, write_dictionaries)
        )
    directory = get_or_create_ids(write_token_ids, dictionaries)

    def open_ids(name: str) -> Ids:
        return {language: RaggedArray.open_memmap(directory / f"{name}.{language}") for language in LANGUAGES}

    return EncodedCorpus(
        dictionaries, open_ids("real"), {language: open_ids(f"into-{language}") for language in synthetic}
    )


def encode_in_background(
    corpus: Corpus, config: Config, existing_dictionaries: Dictionaries | None, synthetic: SyntheticPairs | None = None
) -> AbstractContextManager:
    """Fill the cache in a subprocess while the block runs. Errors are ignored: `prepare` raises them again."""
    if len(corpus.train) < _MIN_PAIRS_FOR_SUBPROCESS:
        return nullcontext()
    return run_in_subprocess(_fill_cache, corpus, config, existing_dictionaries, synthetic)


def _fill_cache(
    corpus: Corpus, config: Config, existing_dictionaries: Dictionaries | None, synthetic: SyntheticPairs | None
) -> None:
    encode_corpus(corpus, config, existing_dictionaries, synthetic=synthetic)


@dataclass
class CorpusPreprocessor:
    """Learns dictionaries and encodes a corpus, splitting the text into words only once for both."""

    corpus: Corpus
    config: Config
    existing_dictionaries: Dictionaries | None
    synthetic: SyntheticPairs
    workers: WorkerPool
    scratch_directory: Path

    @cached_property
    def words(self) -> _WordStreams:
        return self._split_pairs(self.corpus.train)

    @cached_property
    def _synthetic_words(self) -> dict[Language, _WordStreams]:
        return {target_language: self._split_pairs(pairs) for target_language, pairs in self.synthetic.items()}

    @cached_property
    def _base_dictionaries(self) -> Dictionaries:
        return self.existing_dictionaries or create_empty_dictionaries(self.corpus.train, self.config)

    def _split_pairs(self, pairs: PairFile) -> _WordStreams:
        return build_word_streams(pairs, self._base_dictionaries, self.workers, self.scratch_directory)

    def learn_dictionaries(self) -> Dictionaries:
        """Learn merges and tokens from the word counts of the real and the back-translated pairs."""
        all_streams = [self.words, *self._synthetic_words.values()]
        word_counts = {
            language: sum((streams[language].counts for streams in all_streams), Counter[str]())
            for language in LANGUAGES
        }
        return learn_tokens(
            self._base_dictionaries, word_counts, self.config, is_trained=self.existing_dictionaries is not None
        )

    def write_ids(self, dictionaries: Dictionaries, directory: Path) -> None:
        """Write the token ids of the pairs, the extra pairs and the BPE dropout copies into `directory`."""
        data_config = self.config.data
        streams_by_name = {"real": [self.words, self._split_pairs(self._write_extra_pairs())]}
        streams_by_name |= {
            f"into-{target_language}": [words] for target_language, words in self._synthetic_words.items()
        }
        for name, streams in streams_by_name.items():
            for language in LANGUAGES:
                tokenizer, language_streams = dictionaries[language], [by_language[language] for by_language in streams]
                encoded_chunks = chain.from_iterable(stream.encode_chunks(tokenizer) for stream in language_streams)
                dropout_chunks = language_streams[0].encode_with_dropout(
                    tokenizer, data_config.bpe_dropout, data_config.bpe_dropout_copies
                )
                RaggedArray.write(directory / f"{name}.{language}", chain(encoded_chunks, dropout_chunks))

    def _write_extra_pairs(self) -> PairFile:
        """Write copies of random pairs with placeholders, and copies without final punctuation."""
        data_config, pairs, random_state = self.config.data, self.corpus.train, random.Random(0)
        pair_count = len(pairs) * (1 + data_config.bpe_dropout_copies)
        generated_pairs = generate_placeholder_pairs(
            pairs, int(data_config.placeholder_share * pair_count), random_state, self.workers, self.scratch_directory
        )
        masked_pairs = PairFile.write(self.scratch_directory / "marked.tsv", generated_pairs)
        # User input often lacks final punctuation, which corpora nearly always have.
        indices = random_state.choices(
            range(len(pairs) + len(masked_pairs)), k=int(data_config.unpunctuated_share * pair_count)
        )
        unpunctuated = (
            (zh.rstrip("。？！"), en.rstrip(".?!"))
            for zh, en in _select_from_concatenation(pairs, masked_pairs, np.array(indices))
        )
        return PairFile.write(self.scratch_directory / "extra.tsv", chain(masked_pairs.iterate_texts(), unpunctuated))


@contextmanager
def open_preprocessor(
    corpus: Corpus,
    config: Config,
    existing_dictionaries: Dictionaries | None,
    synthetic: SyntheticPairs,
    directory: Path,
) -> Iterator[CorpusPreprocessor]:
    """Yield a preprocessor. Its scratch files go in `directory`, since the system's may be small or in memory."""
    with TemporaryDirectory(dir=directory) as scratch_directory, WorkerPool() as workers:
        yield CorpusPreprocessor(corpus, config, existing_dictionaries, synthetic, workers, Path(scratch_directory))


def _select_from_concatenation(first: PairFile, second: PairFile, indices: np.ndarray) -> Iterator[TextPair]:
    """Yield the pairs at `indices` in the concatenation of two files."""
    first_mask = indices < len(first)
    first_texts = first.select(indices[first_mask]).iterate_texts()
    second_texts = second.select(indices[~first_mask] - len(first)).iterate_texts()
    return (next(first_texts if is_first else second_texts) for is_first in first_mask)


class WordStream:
    """The sentences of one language, spooled to `path` as word ids. A word's id is its index in `counts`.

    Only distinct words are tokenized. Sentences are then encoded by a vectorized table lookup.
    """

    def __init__(self, path: Path) -> None:
        self.counts: Counter[str] = Counter()
        self.chunks = Spool[RaggedArray](path)
        self._word_ids: dict[str, int] = {}

    def append(self, words: list[str], sentences: RaggedArray) -> None:
        """Append `sentences`, whose ids are indices into `words`."""
        word_ids = np.array([self._word_ids.setdefault(word, len(self._word_ids)) for word in words], np.int32)
        self.counts.update(dict(zip(words, np.bincount(sentences.ids).tolist(), strict=True)))
        self.chunks.append(RaggedArray(word_ids[sentences.ids], sentences.lengths))

    def encode_chunks(self, tokenizer: Tokenizer) -> Iterator[RaggedArray]:
        """Yield the token ids of each chunk of sentences."""
        token_table = RaggedArray.from_lists([tokenizer.encode_word(word) for word in self.counts])
        return (chunk.expand_ids(token_table).add_prefix(tokenizer.prefix_ids) for chunk in self.chunks)

    def encode_with_dropout(self, tokenizer: Tokenizer, dropout: float, copy_count: int) -> Iterator[RaggedArray]:
        """Yield `copy_count` encodings of every chunk with BPE dropout (Provilkov et al., 2020) at rate `dropout`."""
        if not copy_count:
            return
        sample_indices = range(_DROPOUT_SAMPLES_PER_WORD)
        global_state, random_state = random.getstate(), random.Random()
        random.seed(0)  # subword-nmt draws from the global generator
        token_table = RaggedArray.from_lists(
            [tokenizer.encode_word(word, dropout) for word in self.counts for _ in sample_indices]
        )
        random_state.setstate(random.getstate())
        random.setstate(global_state)
        for _ in range(copy_count):
            for chunk in self.chunks:
                choices = np.fromiter((random_state.choice(sample_indices) for _ in range(len(chunk.ids))), np.int32)
                sampled_words = RaggedArray(chunk.ids * _DROPOUT_SAMPLES_PER_WORD + choices, chunk.lengths)
                yield sampled_words.expand_ids(token_table).add_prefix(tokenizer.prefix_ids)


def build_word_streams(
    pairs: PairFile, dictionaries: Dictionaries, workers: WorkerPool, scratch_directory: Path
) -> dict[Language, WordStream]:
    """Split `pairs` into words on `workers`, and return a stream for each language, stored in `scratch_directory`."""
    directory = Path(mkdtemp(dir=scratch_directory))
    dictionaries.save(directory)  # each worker loads them once, rather than receiving them with every chunk
    streams = {language: WordStream(directory / f"{language}.words") for language in LANGUAGES}
    for _, indexed_sides in workers.map(
        partial(_split_chunk, directory), pairs.iterate_texts(), "Splitting words", len(pairs)
    ):
        for language, side in zip(LANGUAGES, indexed_sides, strict=True):
            streams[language].append(*side)
    return streams


_load_dictionaries = lru_cache(maxsize=1)(Dictionaries.load)


def _split_chunk(directory: Path, pairs: Sequence[TextPair]) -> list[_IndexedSentences]:
    return [_index_words(sentences) for sentences in split_words(pairs, _load_dictionaries(directory)).values()]


def _index_words(sentences: list[list[str]]) -> _IndexedSentences:
    word_ids: dict[str, int] = {}
    indexed_sentences = RaggedArray.from_lists(
        [[word_ids.setdefault(word, len(word_ids)) for word in words] for words in sentences]
    )
    return list(word_ids), indexed_sentences


class _EnglishSentences(Sequence[str]):
    """A lazy view of the English side of `pairs`, which may be on disk."""

    def __init__(self, pairs: Sequence[TextPair | Pair]) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[str]:
        return (pair[1] for pair in self.pairs)

    def __getitem__(self, index: Any) -> Any:
        return self.pairs[index][1]


def create_empty_dictionaries(pairs: Sequence[TextPair | Pair], config: Config) -> Dictionaries:
    """Create dictionaries with the casing of `pairs` and no learned tokens. They can only split text into words."""
    text_config, casing = config.text, Casing.from_sentences(_EnglishSentences(pairs))
    english_tokenizer = BpeTokenizer(
        "en", "moses", casing, uses_subwords=text_config.subwords, lowercase=text_config.lowercase
    )
    return Dictionaries(
        BpeTokenizer("zh", text_config.chinese, uses_subwords=text_config.subwords),
        english_tokenizer,
        config.shares_ids,
    )


def split_words(pairs: Sequence[TextPair], dictionaries: Dictionaries) -> Words:
    """Return the words of each sentence of `pairs`, by language."""
    return {
        language: [dictionaries[language].split_words(pair[side]) for pair in pairs]
        for side, language in enumerate(LANGUAGES)
    }


def learn_tokens(
    dictionaries: Dictionaries, word_counts: Mapping[Language, Counter[str]], config: Config, is_trained: bool = False
) -> Dictionaries:
    """Learn BPE merges and vocabulary entries.

    Args:
        dictionaries: The dictionaries to extend. Their ids are preserved.
        word_counts: The corpus frequency of each word, by language.
        config: Its `text` section limits the merges and the vocabulary.
        is_trained: Whether a model already uses the ids, which raises the minimum count of a merge.

    Returns:
        The extended dictionaries.
    """
    text_config = config.text
    for language, merge_count in zip(LANGUAGES, (text_config.chinese_merges, text_config.english_merges), strict=True):
        counts = word_counts[language]
        min_count = _MIN_ADDED_MERGE_COUNT if is_trained else _MIN_MERGE_COUNT
        tokenizer = dictionaries[language].learn_merges(counts, merge_count, min_count)
        token_counts = tokenizer.count_tokens(counts)
        dictionaries = dictionaries.learn_vocabulary(
            tokenizer, token_counts, text_config.max_vocabulary, text_config.min_frequency
        )
    return dictionaries
