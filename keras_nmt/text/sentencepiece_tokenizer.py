"""The tokenizer of an imported Marian model, and the ASCII placeholders that such a model can copy."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

from keras_nmt.errors import UserError
from keras_nmt.extras import require_extra
from keras_nmt.text.casing import Casing
from keras_nmt.text.languages import LANGUAGES, Language
from keras_nmt.text.normalise import convert_to_simplified, has_traditional_characters
from keras_nmt.text.placeholders import PLACEHOLDERS, space_placeholders
from keras_nmt.text.pretokenizers import SPACE_MARKER
from keras_nmt.text.tokenizer import Tokenizer
from keras_nmt.text.vocabulary import SpecialIds, Vocabulary

PAD_TOKEN, UNKNOWN_TOKEN, END_TOKEN = "<pad>", "<unk>", "</s>"
_CONTROL_TOKEN = re.compile(rf"{PAD_TOKEN}|{UNKNOWN_TOKEN}|{END_TOKEN}|>>\w+<<")
_PUNCTUATION_NORMALIZED_TO_ASCII = "，？！：；（）…"  # by SentencePiece, so no vocabulary contains them

_ASCII_PLACEHOLDER_PREFIX = "ZXQ"
_PLACEHOLDER = re.compile(f"[{PLACEHOLDERS}]")
# Also matches the model's corruptions: changed case, spaces, a plural, a missing letter, or Z transliterated as 兹.
ASCII_PLACEHOLDER = re.compile(r"(?ai)(?:[Z兹] ?XQ|(?<![A-Z])(?:ZQX|ZX|ZQ|XQ)(?=\d))(?: ?(\d)(?:s\b)?)?")


class SentencePieceTokenizer(Tokenizer):
    """Splits text with SentencePiece, and maps the pieces to ids with Marian's vocabulary.

    Args:
        language: The language of the text.
        model_proto: The serialized SentencePiece model.
        vocabulary: Maps the tokens of both languages to ids.
        tag: The target-language token that a multilingual model expects before each source.

    Raises:
        UserError: If `model_proto` is not a SentencePiece model.
    """

    imported = True

    def __init__(self, language: Language, model_proto: bytes, vocabulary: Vocabulary, tag: str | None = None) -> None:
        require_extra("opus", "sentencepiece")
        from sentencepiece import SentencePieceProcessor

        self.language = language
        self.model_proto = model_proto
        self.vocabulary = vocabulary
        self.tag = tag
        self.casing = _infer_casing(vocabulary) if language == "en" else Casing()
        self._processor = SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(model_proto)
        except RuntimeError, ValueError:
            raise UserError(f"The .spm file for {language} is not a SentencePiece model, or is corrupt.") from None

    @classmethod
    def from_files(
        cls, language: Language, vocabulary: Vocabulary, files: dict[str, bytes], settings: dict[str, Any]
    ) -> Self:
        """Restore a tokenizer from its serialized `files` and the manifest's `settings`."""
        return cls(language, files[f"{language}.spm"], vocabulary, settings[f"{language}_tag"])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.language, self.model_proto, self.vocabulary, self.tag)

    def serialize_files(self) -> dict[str, bytes]:
        return super().serialize_files() | {f"{self.language}.spm": self.model_proto}

    def get_settings(self) -> dict[str, Any]:
        return {f"{self.language}_tag": self.tag}

    @cached_property
    def special(self) -> SpecialIds:
        """Marian's first decoder input is a zero vector, which is stored as the padding token's embedding."""
        pad, unknown, end = (self.vocabulary[token] for token in (PAD_TOKEN, UNKNOWN_TOKEN, END_TOKEN))
        return SpecialIds(pad, unknown, end, start=dict.fromkeys(LANGUAGES, pad))

    @property
    def prefix_ids(self) -> tuple[int, ...]:
        return (self.vocabulary[self.tag],) if self.tag else ()

    @cached_property
    def text_tokens(self) -> dict[int, str]:
        return {token_id: token for token_id, token in self.tokens.items() if not _CONTROL_TOKEN.fullmatch(token)}

    @cached_property
    def pieces(self) -> list[str]:
        """The pieces of this language's SentencePiece model that are in the vocabulary."""
        return [
            piece for piece in self._processor.id_to_piece([*range(len(self._processor))]) if self._is_text_token(piece)
        ]

    @cached_property
    def characters(self) -> frozenset[str]:
        letters = [piece for piece in self.pieces if len(piece) == 1 and piece != SPACE_MARKER]
        punctuation = [
            character
            for character in _PUNCTUATION_NORMALIZED_TO_ASCII
            if all(map(self._is_text_token, self.split_words(character)))
        ]
        return frozenset([*letters, *punctuation, *PLACEHOLDERS, " "])

    def split_words(self, text: str) -> list[str]:
        return self._processor.encode_as_pieces(encode_ascii_placeholders(text))

    def encode_word(self, word: str, dropout: float = 0.0) -> tuple[int, ...]:
        if self._is_text_token(word):
            return (self.vocabulary[word],)
        # vocab.json omits a few pieces of common words, such as ▁报告, which shorter pieces can encode.
        token_ids = tuple(self.encode_piece(word))
        is_encodable = (
            self.characters.issuperset(word.removeprefix(SPACE_MARKER)) and set(token_ids) <= self.text_tokens.keys()
        )
        return token_ids if is_encodable else (self.special.unknown,)

    def join_tokens(self, tokens: Iterable[str]) -> str:
        # SentencePiece passes the other language's pieces through, including their space markers.
        text = self._processor.decode_pieces(list(filter(self._is_text_token, tokens))).replace(SPACE_MARKER, " ")
        text = " ".join(decode_ascii_placeholders(text).split())
        if self.language == "zh":  # OPUS-MT was trained on both scripts, and may output either
            return (convert_to_simplified(text) if has_traditional_characters(text) else text).replace("......", "……")
        return text

    def decode_each_token(self, token_ids: Iterable[int]) -> list[str]:
        return decode_ascii_placeholders_by_token(
            [self.text_tokens.get(token_id, "").replace(SPACE_MARKER, " ") for token_id in token_ids]
        )

    def _is_text_token(self, piece: str) -> bool:
        return self.vocabulary.get(piece) in self.text_tokens


def _infer_casing(vocabulary: Vocabulary) -> Casing:
    """Treat words without a lower-case token as capitalized. Of two forms, the lower id is the more frequent."""
    words = [token[1:] for token in sorted(vocabulary, key=vocabulary.__getitem__) if token.startswith(SPACE_MARKER)]
    names = [
        word for word in words if word.isascii() and word.isalpha() and SPACE_MARKER + word.lower() not in vocabulary
    ]
    return Casing([*reversed(names), "I"], capitalizes_sentences=True)


def encode_ascii_placeholders(text: str) -> str:
    """Replace each placeholder with `ZXQ` and its index, for a model that has no placeholder tokens.

    Such a model tends to copy strings that resemble product codes, but omits or translates brackets and symbols.
    """
    return _PLACEHOLDER.sub(
        lambda match: f"{_ASCII_PLACEHOLDER_PREFIX}{PLACEHOLDERS.index(match[0])}", space_placeholders(text)
    )


def decode_ascii_placeholders(text: str) -> str:
    """Invert `encode_ascii_placeholders`, tolerating the corruptions that `ASCII_PLACEHOLDER` matches."""
    return ASCII_PLACEHOLDER.sub(_get_placeholder, text)


def decode_ascii_placeholders_by_token(tokens: list[str]) -> list[str]:
    """Decode ASCII placeholders that span several `tokens`, assigning each to the first of them."""
    text = "".join(tokens)
    characters = list(text)
    for match in ASCII_PLACEHOLDER.finditer(text):
        characters[match.start() : match.end()] = [_get_placeholder(match)] + [""] * (len(match[0]) - 1)
    return ["".join(characters[start:end]) for start, end in pairwise([0, *accumulate(map(len, tokens))])]


def _get_placeholder(match: re.Match[str]) -> str:
    """Return an empty string for an invalid index, which the output checks detect as a missing placeholder."""
    return PLACEHOLDERS[int(match[1]) :][:1] if match[1] else ""
