"""The configuration that encoder and decoder layers share, and the residual connection around each sublayer."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import keras

from keras_nmt.layers.feed_forward import FeedForward
from keras_nmt.layers.multi_head_attention import MultiHeadAttention
from keras_nmt.layers.pooled_dropout import PooledDropout
from keras_nmt.layers.rms_norm import EPSILON, RMSNorm
from keras_nmt.layers.utils import Tensor


@dataclass(frozen=True)
class TransformerLayerConfig:
    """The hyperparameters of a Transformer layer, and a factory for its sublayers. Exports store the field names.

    Args:
        width: The hidden size, D.
        heads: The number of attention heads, H.
        feed_forward: The intermediate size of the feed-forward network.
        norm: `"rms"` for `RMSNorm`, or `"layer"` for layer normalization.
        pre_norm: Whether a sublayer f computes x + f(norm(x)). If false it computes norm(x + f(x)), as in the paper.
        bias: Whether projections have a bias.
        dropout: The dropout rate of each sublayer's output.
        activation: The name of the feed-forward network's activation.
        positions: `"sinusoidal"`, `"sinusoidal_halves"` or `"relative"`.
        norm_epsilon: The constant that normalization adds to the variance.
        padding_id: The id of the padding token.
        dtype: The name of the Keras dtype policy.
    """

    width: int
    heads: int
    feed_forward: int
    norm: str = "rms"
    pre_norm: bool = True
    bias: bool = False
    dropout: float = 0.0
    activation: str = "relu"
    positions: str = "sinusoidal"
    norm_epsilon: float = EPSILON
    padding_id: int = 0
    dtype: str = "float32"

    def create_attention(self, name: str) -> MultiHeadAttention:
        return MultiHeadAttention(self.width, self.heads, self.bias, dtype=self.dtype, name=name)

    def create_norm(self, name: str) -> keras.Layer:
        if self.norm == "rms":
            return RMSNorm(self.norm_epsilon, dtype=self.dtype, name=name)
        return keras.layers.LayerNormalization(epsilon=self.norm_epsilon, dtype=self.dtype, name=name)

    def apply_pre_norm(self, inputs: Tensor, name: str) -> Tensor:
        """Return the input of the sublayer `name`: `inputs`, normalized if `pre_norm` is true."""
        return self.create_norm(f"{name}_norm")(inputs) if self.pre_norm else inputs

    def add_residual(self, residual: Tensor, sublayer_output: Tensor, name: str) -> Tensor:
        """Add the output of the sublayer `name` to `residual`, and normalize the sum if `pre_norm` is false."""
        x = residual + PooledDropout(self.dropout, dtype=self.dtype, name=f"{name}_dropout")(sublayer_output)
        return x if self.pre_norm else self.create_norm(f"{name}_norm")(x)

    def apply_feed_forward(self, inputs: Tensor, name: str = "feed_forward") -> Tensor:
        """Apply a new feed-forward sublayer, with its normalization and residual connection."""
        sublayer = FeedForward(self.width, self.feed_forward, self.bias, self.activation, dtype=self.dtype, name=name)
        return self.add_residual(inputs, sublayer(self.apply_pre_norm(inputs, name)), name)

    def create_input(self, name: str, *shape: int | None, optional: bool = False) -> Tensor:
        compute_dtype = keras.dtype_policies.get(self.dtype).compute_dtype
        return keras.Input(shape, dtype=compute_dtype, name=name, optional=optional)

    def create_mask_input(self, name: str) -> Tensor:
        return keras.Input((1, None, None), dtype="bool", name=name)

    def create_position_bias_inputs(self) -> list[Tensor]:
        """Return one input with relative positions, and none otherwise."""
        return [self.create_input("position_bias", self.heads, None, None)] if self.positions == "relative" else []


class LayerConfigMixin:
    """Serialization for a layer whose first constructor argument is a `TransformerLayerConfig`."""

    layer_config: TransformerLayerConfig
    name: str

    def get_config(self) -> dict[str, Any]:
        return {**asdict(self.layer_config), "name": self.name}

    @classmethod
    def from_config(cls: type[Any], config: dict[str, Any]) -> Any:
        kwargs = dict(config)
        field_names = [field.name for field in fields(TransformerLayerConfig) if field.name in config]
        layer_config = TransformerLayerConfig(**{name: kwargs.pop(name) for name in field_names})
        return cls(layer_config, **kwargs)
