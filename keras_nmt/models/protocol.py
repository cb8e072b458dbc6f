"""The interface through which decoding uses a model."""

from typing import Any, NamedTuple, Protocol

from keras_nmt.layers.utils import Tensor


class DecoderState(NamedTuple):
    """Nested tensors. Decoding gathers the rows of `per_sentence` and `per_beam`."""

    shared: Any  # depends only on the weights and on `output_token_ids`
    per_sentence: Any  # B rows, shared by a sentence's beams
    per_beam: Any  # B·K rows, in which a sentence's K beams are consecutive; K is 1 at the first step


class DecoderStepOutput(NamedTuple):
    logits: Tensor  # (B·K, C), float32
    state: DecoderState
    attention_weights: list[Tensor]  # (B, H, K, S), for each layer that has cross-attention


class DecodingModel(Protocol):
    def initialize_state(self, source_ids: Tensor, output_token_ids: Tensor) -> DecoderState:
        """Encode the padded `source_ids` `(B, S)`, and restrict the output layer to `output_token_ids` `(C,)`."""

    def decode_step(self, token_ids: Tensor, position: Tensor, state: DecoderState) -> DecoderStepOutput:
        """Compute the logits of the token that follows `token_ids` `(B·K,)`, which are at the scalar `position`."""
