"""The Keras layers of the models, written in `keras.ops` only. Importing this package registers them with Keras.

Shapes: B is the batch size, S the source length, T the target length, D the hidden size (`width`), H the number of
heads, K the beam size, V the vocabulary size and C the number of tokens that a search may output.
Inside the Transformer activations stay 2-D, `(B·T, D)`, so that each projection is a single matrix multiplication.

Stored models depend on these names, which must not change: layer classes and their modules, attributes that hold
sublayers, the `name` of sublayers and inputs, and the keys of `get_config`.
"""

from keras_nmt.layers import exported_model  # noqa: F401
from keras_nmt.layers.copy_pointer import CopyPointer
from keras_nmt.layers.decoder import Decoder
from keras_nmt.layers.decoder_layer import DecoderLayer
from keras_nmt.layers.encoder import Encoder
from keras_nmt.layers.encoder_layer import EncoderLayer
from keras_nmt.layers.feed_forward import FeedForward
from keras_nmt.layers.luong_attention import LuongAttention
from keras_nmt.layers.multi_head_attention import MultiHeadAttention
from keras_nmt.layers.pooled_dropout import PooledDropout
from keras_nmt.layers.positional_encoding import PositionalEncoding
from keras_nmt.layers.recurrent_decoder import RecurrentDecoder
from keras_nmt.layers.recurrent_encoder import RecurrentEncoder
from keras_nmt.layers.relative_position_bias import RelativePositionBias
from keras_nmt.layers.rms_norm import RMSNorm
from keras_nmt.layers.scaled_dot_product_attention import ScaledDotProductAttention
from keras_nmt.layers.token_embedding import TokenEmbedding

__all__ = [
    "CopyPointer",
    "Decoder",
    "DecoderLayer",
    "Encoder",
    "EncoderLayer",
    "FeedForward",
    "LuongAttention",
    "MultiHeadAttention",
    "PooledDropout",
    "PositionalEncoding",
    "RMSNorm",
    "RecurrentDecoder",
    "RecurrentEncoder",
    "RelativePositionBias",
    "ScaledDotProductAttention",
    "TokenEmbedding",
]
