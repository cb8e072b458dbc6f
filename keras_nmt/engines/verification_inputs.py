"""The sentences on which an export or a conversion is compared with the original model."""

import numpy as np

from keras_nmt.data.ragged_array import pad_sequences
from keras_nmt.errors import UserError
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.text.languages import Language

_SENTENCES = {
    "zh": ["你好。", "我喜欢喝茶。", "你明天想去哪里？", "他昨天在学校看了一本书。"],
    "en": [
        "Hello.",
        "I like tea.",
        "Where do you want to go tomorrow?",
        "He read a book at school yesterday.",
    ],
}


def encode_verification_sentences(spec: ModelSpec, language: Language) -> list[list[int]]:
    """Return the token ids of the verification sentences in `language`."""
    return [spec.dictionaries[language].encode(sentence) for sentence in _SENTENCES[language]]


def pad_token_ids(spec: ModelSpec, sequences: list[list[int]]) -> np.ndarray:
    """Append the end token to each of `sequences`, and pad them to one array."""
    return pad_sequences(sequences, spec.dictionaries.special)


def require_close(exported: object, original: object, tolerance: float, output_name: str) -> None:
    """Raise `UserError`, naming `output_name`, if two arrays differ anywhere by more than `tolerance`."""
    max_error = np.abs(np.asarray(exported, "float64") - np.asarray(original, "float64")).max()
    if not max_error <= tolerance:
        raise UserError(
            f"The export's {output_name} differ from the original's by {max_error:.3g}, so nothing was written."
        )
