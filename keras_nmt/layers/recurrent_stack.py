"""The base class of the recurrent encoder and decoder."""

from typing import Any

import keras
from keras import ops

from keras_nmt.layers.pooled_dropout import PooledDropout
from keras_nmt.layers.utils import Tensor

_CELL_CLASSES = {"gru": keras.layers.GRUCell, "lstm": keras.layers.LSTMCell}
STATES_PER_CELL = {"gru": 1, "lstm": 2}


def create_cell(cell_type: str, units: int, policy: keras.DTypePolicy, name: str) -> keras.Layer:
    """Create a `"gru"` or `"lstm"` cell."""
    # Orthogonal initialization is unavailable in 16 bits, and 16-bit variables are only created to load weights.
    initializer = "orthogonal" if policy.variable_dtype == "float32" else "zeros"
    return _CELL_CLASSES[cell_type](units, recurrent_initializer=initializer, dtype=policy, name=name)


class RecurrentStack(keras.Layer):
    """Holds the configuration and the dropout layers of `RecurrentEncoder` and `RecurrentDecoder`."""

    def __init__(
        self, width: int, depth: int, cell: str = "gru", dropout: float = 0.0, token_dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.depth = depth
        self.cell = cell
        self.dropout = dropout
        self.token_dropout = token_dropout
        self.blank_tokens = keras.layers.Dropout(token_dropout, noise_shape=(None, None, 1), dtype=self.dtype_policy)
        self.drop_units = PooledDropout(dropout, dtype=self.dtype_policy, name="dropout")

    def apply_dropout(self, inputs: Tensor, training: bool) -> Tensor:
        """Apply dropout to `inputs` `(B, T, D)`. It is used between layers, never on the recurrent state."""
        outputs = self.drop_units(ops.reshape(inputs, (-1, self.width)), training=training)
        return ops.reshape(outputs, ops.shape(inputs))

    def get_config(self) -> dict[str, Any]:
        config_keys = ("width", "depth", "cell", "dropout", "token_dropout")
        return {**super().get_config(), **{key: getattr(self, key) for key in config_keys}}
