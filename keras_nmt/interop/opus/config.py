"""Parsing a Marian model's config.json, and checking that `Transformer` supports its architecture."""

from typing import Any, Self

from pydantic import BaseModel, ValidationError

from keras_nmt.config import ConfigOverrides
from keras_nmt.config.schema import NonNegativeInt, PositiveInt, Rate
from keras_nmt.errors import UserError

_ACTIVATIONS = {"swish": "swish", "silu": "swish", "relu": "relu", "gelu": "gelu"}
_TORCH_NORM_EPSILON = 1e-5


class MarianConfig(BaseModel):
    """The keys of `transformers.MarianConfig` that define the network, with its defaults."""

    vocab_size: PositiveInt = 58101
    d_model: PositiveInt = 1024
    encoder_layers: PositiveInt = 12
    decoder_layers: PositiveInt = 12
    encoder_attention_heads: PositiveInt = 16
    decoder_attention_heads: PositiveInt = 16
    encoder_ffn_dim: PositiveInt = 4096
    decoder_ffn_dim: PositiveInt = 4096
    max_position_embeddings: PositiveInt = 1024
    activation_function: str = "gelu"
    dropout: Rate = 0.1
    scale_embedding: bool = False
    share_encoder_decoder_embeddings: bool = True
    tie_word_embeddings: bool = True
    pad_token_id: NonNegativeInt = 58100
    eos_token_id: NonNegativeInt = 0
    decoder_start_token_id: NonNegativeInt = 58100
    # Legacy keys from 2020, when Marian shared BART's implementation.
    normalize_before: bool = False
    static_position_embeddings: bool = True

    @classmethod
    def from_dict(cls, raw_config: dict[str, Any], name: str) -> Self:
        """Validate the config.json of the model `name`. Raises UserError if it is invalid or unsupported."""
        if (model_type := raw_config.get("model_type")) != "marian":
            architectures = raw_config.get("architectures")
            detail = f" ({architectures[0]})" if isinstance(architectures, list) and architectures else ""
            raise UserError(
                f"{name} has the architecture {model_type or 'unnamed'}{detail}. "
                "Only marian (MarianMTModel) can be imported, such as Helsinki-NLP/opus-mt-zh-en."
            )
        try:
            config = cls.model_validate(raw_config)
        except ValidationError as error:
            first_error = error.errors()[0]
            raise UserError(f"config.json of {name}, {first_error['loc'][0]}: {first_error['msg']}.") from None
        config._validate_supported(name)
        return config

    def _validate_supported(self, name: str) -> None:
        supported_values: dict[str, list[object]] = {
            "activation_function": [*_ACTIVATIONS],
            "scale_embedding": [True],
            "share_encoder_decoder_embeddings": [True],
            "tie_word_embeddings": [True],
            "normalize_before": [False],
            "static_position_embeddings": [True],
            "decoder_attention_heads": [self.encoder_attention_heads],
            "decoder_ffn_dim": [self.encoder_ffn_dim],
            "decoder_start_token_id": [self.pad_token_id],
        }
        for key, values in supported_values.items():
            if (value := getattr(self, key)) not in values:
                raise UserError(
                    f"{name} is a Marian model with {key} = {value}, which cannot be imported. "
                    f"It must be {' or '.join(map(str, values))}."
                )

    def to_model_settings(self) -> ConfigOverrides:
        """Return the equivalent `model` section of a keras-nmt config."""
        return {
            "width": self.d_model,
            "encoder_layers": self.encoder_layers,
            "decoder_layers": self.decoder_layers,
            "heads": self.encoder_attention_heads,
            "feed_forward": self.encoder_ffn_dim,
            "activation": _ACTIVATIONS[self.activation_function],
            "dropout": self.dropout,
            "norm": "layer",
            "norm_epsilon": _TORCH_NORM_EPSILON,
            "pre_norm": False,
            "bias": True,
            "output_bias": True,
            "positions": "sinusoidal_halves",
        }
