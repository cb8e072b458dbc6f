"""The base class of the tokenizers."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, compress
from typing import Any, ClassVar, Self

from keras_nmt.text.casing import Casing
from keras_nmt.text.languages import Language
from keras_nmt.text.pretokenizers import SPACE_MARKER
from keras_nmt.text.vocabulary import SpecialIds, Vocabulary, pickle_vocabulary

MAX_PIECE_LENGTH = 24


class Tokenizer(ABC):
    """Converts normalized text of one language to token ids, and back.

    Attributes:
        language: The language of the text.
        vocabulary: Maps tokens to ids.
        casing: The truecasing model, which is the identity for Chinese.
    """

    imported: ClassVar[bool] = False
    language: Language
    vocabulary: Vocabulary
    casing: Casing

    @property
    @abstractmethod
    def special(self) -> SpecialIds:
        """The ids of the control tokens."""

    @property
    @abstractmethod
    def text_tokens(self) -> dict[int, str]:
        """The non-control tokens by id. Input text encodes only to these and to <unk>."""

    @property
    @abstractmethod
    def characters(self) -> frozenset[str]:
        """The characters in the vocabulary. With subwords, they never encode to <unk>."""

    @abstractmethod
    def split_words(self, text: str) -> list[str]:
        """Split normalized `text` into words with space markers."""

    @abstractmethod
    def encode_word(self, word: str, dropout: float = 0.0) -> tuple[int, ...]:
        """Encode one word. `dropout` is the BPE-dropout probability."""

    @abstractmethod
    def join_tokens(self, tokens: Iterable[str]) -> str:
        """Convert token strings to text."""

    @abstractmethod
    def get_settings(self) -> dict[str, Any]:
        """Return the manifest entries that restore this tokenizer together with its serialized files."""

    def serialize_files(self) -> dict[str, bytes]:
        """Serialize the tokenizer to a mapping of file names to contents."""
        return {f"{self.language}.pkl": pickle_vocabulary(self.vocabulary)}

    @property
    def prefix_ids(self) -> tuple[int, ...]:
        """The ids that are prepended to every sentence."""
        return ()

    def encode(self, text: str) -> list[int]:
        """Encode normalized `text`. The result has no end token."""
        return self.encode_words(self.split_words(text))

    def encode_words(self, words: Iterable[str]) -> list[int]:
        """Encode pretokenized `words`. The result has no end token."""
        return [*self.prefix_ids, *chain.from_iterable(map(self._cached_word_ids, words))]

    def encode_piece(self, piece: str) -> list[int]:
        """Encode a subword. One that is not in the vocabulary is split by greedy longest match."""
        token_ids, start = [], 0
        while start < len(piece):
            end_offsets = range(min(len(piece), start + MAX_PIECE_LENGTH), start, -1)
            end = next((end for end in end_offsets if piece[start:end] in self.vocabulary), start + 1)
            token_ids.append(self.vocabulary.get(piece[start:end], self.special.unknown))
            start = end
        return token_ids

    def find_unknown_indices(self, text: str) -> set[int]:
        """Find the indices of the characters of `text` that are neither a token nor encoded within one.

        A vocabulary can contain 浏览 without 浏. A character that the tokenizer rewrites, as ² to 2, counts as unknown.
        """
        if self.characters.issuperset(text):
            return set()
        encoded_flags = defaultdict(list)  # for each occurrence of a character; pretokenization may change its case
        for word in self.split_words(text):
            for character, is_encoded in zip(word, self._flag_encoded_characters(word), strict=False):
                encoded_flags[character.lower()].append(is_encoded)
        occurrences = defaultdict(list)
        for index, character in enumerate(text):
            occurrences[character.lower()].append(index)
        encoded_indices: set[int] = set()
        for character, indices in occurrences.items():
            if len(indices) == len(encoded_flags[character]):
                encoded_indices.update(compress(indices, encoded_flags[character]))
        return {index for index, character in enumerate(text) if character not in self.characters} - encoded_indices

    def _flag_encoded_characters(self, word: str) -> Iterator[bool]:
        """<unk> replaces one character of a split word, or a whole word that is not split."""
        token_ids = self._cached_word_ids(word)
        for token_id in token_ids:
            if token_id == self.special.unknown:
                yield from [False] * (len(word) if len(token_ids) == 1 else 1)
            else:
                yield from [True] * len(self.tokens[token_id])

    def decode(self, token_ids: Iterable[int]) -> str:
        """Convert `token_ids` to text, skipping control tokens."""
        return self.join_tokens(filter(None, map(self.text_tokens.get, token_ids)))

    def decode_each_token(self, token_ids: Iterable[int]) -> list[str]:
        """Return the text that each of `token_ids` contributes."""
        return [self.decode([token_id]) for token_id in token_ids]

    @cached_property
    def tokens(self) -> dict[int, str]:
        """All tokens by id."""
        return {token_id: token for token, token_id in self.vocabulary.items()}

    @cached_property
    def output_ids(self) -> list[int]:
        """The ids that search may generate, with the end token first. Excludes <unk>."""
        return [self.special.end, *sorted(self.text_tokens)]

    @cached_property
    def whole_words(self) -> set[str]:
        """The word-initial tokens, without the space marker."""
        return {token.removeprefix(SPACE_MARKER) for token in self.vocabulary if token.startswith(SPACE_MARKER)}

    @cached_property
    def _cached_word_ids(self) -> Callable[[str], tuple[int, ...]]:
        return lru_cache(maxsize=200_000)(self.encode_word)

    # Training. The default implementations leave the vocabulary unchanged.

    def learn_merges(self, word_counts: Counter[str], merge_count: int, min_count: int = 2) -> Self:
        """Return a tokenizer with up to `merge_count` more BPE merges, each occurring at least `min_count` times."""
        return self

    def count_tokens(self, word_counts: Counter[str]) -> Counter[str]:
        """Convert word frequencies to token frequencies."""
        return word_counts

    def learn_vocabulary(
        self, token_counts: Counter[str], max_size: int, min_frequency: int, shared_vocabulary: Vocabulary | None
    ) -> Self:
        """Return a tokenizer with an extended vocabulary. The arguments are those of `extend_vocabulary`."""
        return self
