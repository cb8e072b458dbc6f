"""A model without its weights or its directory. Importable without TensorFlow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keras_nmt.config import Config, ModelConfig
from keras_nmt.config.schema import ConfigSection, NonNegativeInt, PositiveInt
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import Language, get_opposite_language

if TYPE_CHECKING:
    from keras_nmt.models.base import Seq2SeqModel


class NetworkSpec(ConfigSection):
    """The part of a `ModelSpec` that builds the network. It serializes to JSON, so it can be sent to a worker."""

    model: ModelConfig
    source_vocabulary_size: PositiveInt | None  # None if both languages share one embedding table
    target_vocabulary_size: PositiveInt
    padding_id: NonNegativeInt

    def build_network(self, dtype: str) -> Seq2SeqModel:
        """Return a network with random weights and the Keras dtype policy `dtype`."""
        from keras_nmt.models.recurrent import RecurrentModel
        from keras_nmt.models.transformer import Transformer

        network_class = Transformer if self.model.architecture == "transformer" else RecurrentModel
        vocabulary_sizes = self.source_vocabulary_size, self.target_vocabulary_size
        return network_class(self.model, *vocabulary_sizes, dtype, self.padding_id, name=self.model.architecture)


@dataclass(frozen=True)
class ModelSpec:
    """The configuration, tokenizers and length limits of a model.

    Args:
        config: The configuration of the run.
        dictionaries: The tokenizer of each language.
        max_source_lengths: Per language, the token count above which the model has seen too few sources.
    """

    config: Config
    dictionaries: Dictionaries
    max_source_lengths: dict[Language, int]

    def get_output_token_ids(self, target_language: Language) -> list[int]:
        """Return the ids that decoding may output, the end token first. With `copy_words` they include `<unk>`."""
        copy_ids = [self.dictionaries.special.unknown] if self.config.model.copy_words else []
        return self.dictionaries[target_language].output_ids + copy_ids

    def get_architecture_key(self) -> list[Any]:
        """Return JSON-serializable data that determines the network, apart from its weights."""
        return [self.config.model.model_dump(), self.dictionaries.compute_hashes()]

    def get_network_spec(self) -> NetworkSpec:
        target_language, dictionaries = self.config.targets[0], self.dictionaries
        return NetworkSpec(
            model=self.config.model,
            source_vocabulary_size=None
            if dictionaries.shared
            else dictionaries.get_embedding_row_count(get_opposite_language(target_language)),
            target_vocabulary_size=dictionaries.get_embedding_row_count(target_language),
            padding_id=dictionaries.special.pad,
        )

    def build_network(self, dtype: str = "float32") -> Seq2SeqModel:
        """Return a network with random weights and the Keras dtype policy `dtype`."""
        return self.get_network_spec().build_network(dtype)
