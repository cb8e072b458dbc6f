"""The options and the results of a search, for every engine. Importable without TensorFlow."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from keras_nmt.errors import UserError

DEFAULT_BEAM_SIZE = 5
DEFAULT_BATCH_SIZE = 64
DEFAULT_LENGTH_PENALTY = 1.0
MAX_BEAM_SIZE = 64
MAX_MIN_LENGTH = 200

_VALID_RANGES = {
    "beam": (1, MAX_BEAM_SIZE),
    "length_penalty": (0.0, 2.0),
    "n_best": (1, MAX_BEAM_SIZE),
    "batch_size": (1, 2**31 - 1),
    "min_length": (1, MAX_MIN_LENGTH),
    "repetition_penalty": (1.0, 10.0),
    "no_repeat_ngram": (0, 100),
    "temperature": (0.01, 10.0),
    "top_k": (1, 2**31 - 1),
    "top_p": (0.01, 1.0),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class SearchOptions:
    """Decoding options. Setting `temperature`, `top_k` or `top_p` selects sampling instead of beam search.

    Args:
        beam: The beam size. 1 is greedy search.
        length_penalty: The exponent of the length by which a log-probability is divided.
        n_best: The number of hypotheses to return for each sentence.
        batch_size: The maximum number of sentences in a batch.
        min_length: The minimum number of output tokens, excluding the end token.
        repetition_penalty: The factor on the log-probability of a token that the output already contains.
        no_repeat_ngram: The size of the n-grams that must not repeat. 0 disables the constraint.
        temperature: The divisor of the log-probabilities before sampling.
        top_k: The number of most probable tokens to sample from.
        top_p: The probability mass of the most probable tokens to sample from.
        seed: The seed for sampling. With `None`, each search uses a new one.

    Raises:
        UserError: If a value has the wrong type or is out of range.
    """

    beam: int = DEFAULT_BEAM_SIZE
    length_penalty: float = DEFAULT_LENGTH_PENALTY
    n_best: int = 1
    batch_size: int = DEFAULT_BATCH_SIZE
    min_length: int = 1
    repetition_penalty: float = 1.0
    no_repeat_ngram: int = 0
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _VALID_RANGES.items():
            value = getattr(self, name)
            if value is not None or getattr(SearchOptions, name) is not None:
                _validate_range(name, value, minimum, maximum)

    @property
    def is_sampling(self) -> bool:
        """Whether these options select sampling."""
        return (self.temperature, self.top_k, self.top_p) != (None, None, None)

    @property
    def filter_names(self) -> tuple[str, ...]:
        """The names of the inputs of the enabled probability filters, in the order of application."""
        enabled_by_name = {
            "repetition_penalty": self.repetition_penalty != 1,
            "no_repeat_ngram": self.no_repeat_ngram > 0,
            "min_length": self.min_length > 1 or self.is_sampling,  # a sample must not be empty either
            "top_k": self.top_k is not None,
            "temperature": self.temperature not in (None, 1),
            "top_p": self.top_p not in (None, 1),
            "random_values": self.is_sampling,
        }
        return tuple(name for name, is_enabled in enabled_by_name.items() if is_enabled)


class Hypothesis(NamedTuple):
    ids: list[int]  # without the end token
    score: float  # log-probability / length ** length_penalty; both include the end token


def compute_max_output_length[Length: int](source_length: Length, min_length: int = 1) -> Length:
    """Return the maximum output length for an int or a tensor `source_length`. Both include the end token."""
    return 2 * source_length + 7 + min_length  # type: ignore[return-value]


def _validate_range(name: str, value: Any, minimum: float, maximum: float) -> None:
    requires_integer = isinstance(minimum, int)
    has_valid_type = hasattr(value, "__index__" if requires_integer else "__float__")
    if not has_valid_type or not minimum <= value <= maximum:
        valid_range = f"at least {minimum}" if maximum > 2**30 else f"from {minimum:g} to {maximum:g}"
        type_hint = ", a whole number" if requires_integer and not has_valid_type else ""
        raise UserError(f"The {name.replace('_', ' ')} must be {valid_range}{type_hint}; received {value!r}.")
