"""Vocabularies, which map tokens to ids, and their serialization."""

import io
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

from keras_nmt.errors import UserError
from keras_nmt.text.languages import Language
from keras_nmt.text.placeholders import PLACEHOLDERS
from keras_nmt.text.pretokenizers import SPACE_MARKER

Vocabulary = dict[str, int]


class SpecialIds(NamedTuple):
    """The ids of the control tokens."""

    pad: int
    unknown: int
    end: int
    start: Mapping[Language, int]  # the decoder's first input, which selects the target language


DEFAULT_SPECIAL_IDS = SpecialIds(pad=0, unknown=1, end=2, start={"zh": 3, "en": 4})  # imported models differ
FIRST_TEXT_ID = 5
RESERVED_TOKENS = ("<pad>", "<unk>", "</s>", "<2zh>", "<2en>", *PLACEHOLDERS, SPACE_MARKER)


def build_base_vocabulary() -> Vocabulary:
    return {token: token_id for token_id, token in enumerate(RESERVED_TOKENS)}


def extend_vocabulary(
    vocabulary: Vocabulary,
    token_counts: Mapping[str, int],
    max_size: int,
    min_frequency: int,
    shared_vocabulary: Vocabulary | None = None,
) -> Vocabulary:
    """Add tokens by descending frequency, with ties in code-point order.

    Args:
        vocabulary: The existing tokens, whose ids are preserved.
        token_counts: The corpus frequency of each candidate token.
        max_size: The maximum size of the result.
        min_frequency: The minimum count of an added token.
        shared_vocabulary: A vocabulary that indexes the same embedding table. A token has the same id in both.

    Returns:
        A new vocabulary.
    """
    extended_vocabulary, shared_ids = dict(vocabulary), shared_vocabulary or {}
    next_id = max([*extended_vocabulary.values(), *shared_ids.values()]) + 1
    for token, count in sorted(token_counts.items(), key=lambda item: (-item[1], item[0])):
        if len(extended_vocabulary) >= max_size or count < min_frequency:
            break
        if token not in extended_vocabulary:
            extended_vocabulary[token] = shared_ids.get(token, next_id)
            next_id += token not in shared_ids
    return extended_vocabulary


def pickle_vocabulary(vocabulary: Vocabulary) -> bytes:
    return pickle.dumps(vocabulary, protocol=4)  # fixed, because the bytes are hashed


class _PlainDataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it references the Python object {module}.{name}")


def unpickle_vocabulary(data: bytes, file_name: str) -> Vocabulary:
    """Deserialize a vocabulary without executing code.

    Raises:
        UserError: If `data` is not a pickled `dict[str, int]`. The message names `file_name`.
    """
    try:
        vocabulary: Any = _PlainDataUnpickler(io.BytesIO(data)).load()
    except Exception as error:  # a corrupt pickle can raise any exception type
        raise UserError(f"{file_name} is not a token dictionary: {error}.") from None
    if type(vocabulary) is not dict or any(
        type(token) is not str or type(token_id) is not int for token, token_id in vocabulary.items()
    ):
        raise UserError(f"{file_name} is not a token dictionary: it must map plain strings to integers.")
    return vocabulary
