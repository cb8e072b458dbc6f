"""Byte-pair encoding, and the tokenizer of the models that this package trains."""

import io
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from subword_nmt import apply_bpe

from keras_nmt.text.casing import Casing
from keras_nmt.text.languages import Language
from keras_nmt.text.pretokenizers import (
    SPACE_MARKER,
    join_words,
    split_chinese_characters,
    split_chinese_words,
    split_english_words,
)
from keras_nmt.text.tokenizer import Tokenizer
from keras_nmt.text.vocabulary import (
    DEFAULT_SPECIAL_IDS,
    FIRST_TEXT_ID,
    SpecialIds,
    Vocabulary,
    build_base_vocabulary,
    extend_vocabulary,
)

_PRETOKENIZERS = {"moses": split_english_words, "jieba": split_chinese_words, "characters": split_chinese_characters}

type Merge = tuple[str, str]
_CODES_HEADER = "#version: 0.2"
_FIRST_PROXY_CODE_POINT = 0xF0000  # a private-use plane


class MergeTable:
    """A BPE merge table (Sennrich et al., 2016), learned and applied with subword-nmt.

    Args:
        merges: Pairs of subwords, by descending priority.
    """

    def __init__(self, merges: Iterable[Merge] = ()) -> None:
        self.merges = list(dict.fromkeys(merges))
        self._ranks = {merge: rank for rank, merge in enumerate(self.merges)}

    def split(self, word: str, dropout: float = 0.0) -> list[str]:
        """Split `word` into subwords. Each merge is skipped with probability `dropout`, using the global `random`."""
        return list(apply_bpe.encode(word, self._ranks, {}, None, "", (0, 2), {}, dropout=dropout))

    def learn_merges(self, word_counts: Mapping[str, int], merge_count: int, min_count: int = 2) -> Self:
        """Learn further merges on top of the existing ones.

        Args:
            word_counts: The corpus frequency of each word.
            merge_count: The maximum number of merges to add.
            min_count: The minimum frequency of a merged pair.

        Returns:
            A new table that starts with the existing merges.
        """
        from subword_nmt.learn_bpe import learn_bpe

        # subword-nmt starts from characters, so each existing subword is mapped to a proxy character.
        proxy_by_piece: dict[str, str] = {}
        proxy_word_counts: Counter[str] = Counter()
        for word, count in sorted(word_counts.items()):
            if len(pieces := self.split(word)) > 1:
                proxies = (
                    proxy_by_piece.setdefault(piece, chr(_FIRST_PROXY_CODE_POINT + len(proxy_by_piece)))
                    for piece in pieces
                )
                proxy_word_counts["".join(proxies)] = count
        codes_buffer = io.StringIO()
        if proxy_word_counts:
            with redirect_stderr(io.StringIO()):  # suppresses its progress bar
                lines = [f"{word} {count}" for word, count in proxy_word_counts.items()]
                learn_bpe(lines, codes_buffer, merge_count, min_frequency=min_count, is_dict=True)
        piece_by_code_point = {ord(proxy): piece for piece, proxy in proxy_by_piece.items()}
        new_codes = codes_buffer.getvalue().translate(piece_by_code_point)
        return type(self)([*self.merges, *self.from_codes(new_codes).merges])

    def to_codes(self) -> str:
        """Serialize the merges in subword-nmt's codes format."""
        return "\n".join([_CODES_HEADER, *map(" ".join, self.merges), ""])

    @classmethod
    def from_codes(cls, codes: str) -> Self:
        """Parse subword-nmt's codes format."""
        return cls((left, right) for left, right in (line.split(" ") for line in codes.split("\n")[1:-1]))


@dataclass(frozen=True, eq=False)
class BpeTokenizer(Tokenizer):
    """Pretokenizes text into words, then applies byte-pair encoding.

    Args:
        language: The language of the text.
        pretokenizer_name: The pretokenizer: `"moses"`, `"jieba"` or `"characters"`.
        casing: The truecasing model.
        subwords: The merge table.
        vocabulary: Maps tokens to ids.
        uses_subwords: Whether to apply BPE. If False, each word is one token or <unk>.
        lowercase: Whether to convert the input to lower case.
    """

    language: Language
    pretokenizer_name: str
    casing: Casing = field(default_factory=Casing)
    subwords: MergeTable = field(default_factory=MergeTable)
    vocabulary: Vocabulary = field(default_factory=build_base_vocabulary)
    uses_subwords: bool = True
    lowercase: bool = False

    @classmethod
    def from_files(
        cls, language: Language, vocabulary: Vocabulary, files: dict[str, bytes], settings: dict[str, Any]
    ) -> Self:
        """Restore a tokenizer from its serialized `files` and the manifest's `settings`."""
        subwords, splits_words = (
            MergeTable.from_codes(files[f"{language}.bpe"].decode()),
            settings.get("subwords", True),
        )
        if language == "zh":
            return cls("zh", settings["chinese"], Casing(), subwords, vocabulary, splits_words)
        casing = Casing(files["capitals.txt"].decode().split(), settings["opens_with_capital"])
        return cls("en", "moses", casing, subwords, vocabulary, splits_words, settings.get("lowercase", False))

    def serialize_files(self) -> dict[str, bytes]:
        files = super().serialize_files() | {f"{self.language}.bpe": self.subwords.to_codes().encode()}
        if self.language == "en":
            files["capitals.txt"] = "".join(f"{word}\n" for word in self.casing.canonical_forms.values()).encode()
        return files

    def get_settings(self) -> dict[str, Any]:
        if self.language == "zh":
            return {"chinese": self.pretokenizer_name}
        is_capitalized = self.casing.capitalizes_sentences
        return {"subwords": self.uses_subwords, "lowercase": self.lowercase, "opens_with_capital": is_capitalized}

    @property
    def special(self) -> SpecialIds:
        return DEFAULT_SPECIAL_IDS

    @cached_property
    def text_tokens(self) -> dict[int, str]:
        return {token_id: token for token_id, token in self.tokens.items() if token_id >= FIRST_TEXT_ID}

    @cached_property
    def characters(self) -> frozenset[str]:
        known_characters = "".join(
            token for token in self.text_tokens.values() if len(token) == 1 or not self.uses_subwords
        )
        # The token "they" also encodes a sentence-initial "They".
        capitals = known_characters.upper() if self.lowercase or not self.uses_subwords else ""
        return frozenset(known_characters + capitals) - {SPACE_MARKER} | {" "}

    def split_words(self, text: str) -> list[str]:
        return _PRETOKENIZERS[self.pretokenizer_name](
            text.lower() if self.lowercase else self.casing.toggle_initial_case(text)
        )

    def encode_word(self, word: str, dropout: float = 0.0) -> tuple[int, ...]:
        if not self.uses_subwords:
            return (self.vocabulary.get(word, self.special.unknown),)
        return tuple(token_id for piece in self.subwords.split(word, dropout) for token_id in self.encode_piece(piece))

    def join_tokens(self, tokens: Iterable[str]) -> str:
        text = join_words(tokens)
        return self.casing.restore_case(text, ()) if self.lowercase else self.casing.toggle_initial_case(text)

    def learn_merges(self, word_counts: Counter[str], merge_count: int, min_count: int = 2) -> Self:
        if not self.uses_subwords:
            return self
        return replace(self, subwords=self.subwords.learn_merges(word_counts, merge_count, min_count))

    def count_tokens(self, word_counts: Counter[str]) -> Counter[str]:
        """Count subwords. Each character also counts once per distinct word, so that every word is encodable."""
        if not self.uses_subwords:
            return word_counts
        token_counts: Counter[str] = Counter()
        for word, count in word_counts.items():
            for piece in self.subwords.split(word):
                token_counts[piece] += count
        return token_counts | Counter("".join(word_counts))

    def learn_vocabulary(
        self, token_counts: Counter[str], max_size: int, min_frequency: int, shared_vocabulary: Vocabulary | None
    ) -> Self:
        vocabulary = extend_vocabulary(self.vocabulary, token_counts, max_size, min_frequency, shared_vocabulary)
        return replace(self, vocabulary=vocabulary)
