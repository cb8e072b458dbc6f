"""Equation 2: the position-wise feed-forward network."""

from typing import Any

import keras

from keras_nmt.layers.utils import OUTPUT_GAIN, Shape, Tensor, create_projection, register_serializable


@register_serializable
class FeedForward(keras.Layer):
    """FFN(x) = activation(x W₁ + b₁) W₂ + b₂, applied to each position independently.

    Args:
        width: The input and output size, D.
        inner_width: The intermediate size.
        bias: Whether the two projections have a bias.
        activation: The name of a Keras activation.
        **kwargs: Passed to `keras.Layer`, such as `name` and `dtype`.

    Call arguments:
        inputs: `(N, D)`.

    Returns:
        A tensor of shape `(N, D)`.
    """

    def __init__(
        self, width: int, inner_width: int, bias: bool = False, activation: str = "relu", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.inner_width = inner_width
        self.bias = bias
        self.activation = activation
        self.expand = create_projection(self, "expand", inner_width, bias)
        self.contract = create_projection(self, "contract", width, bias, OUTPUT_GAIN)

    def build(self, input_shape: Shape | None = None) -> None:
        self.expand.build((None, self.width))
        self.contract.build((None, self.inner_width))

    def call(self, inputs: Tensor) -> Tensor:
        return self.contract(keras.activations.get(self.activation)(self.expand(inputs)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "width": self.width,
            "inner_width": self.inner_width,
            "bias": self.bias,
            "activation": self.activation,
        }
