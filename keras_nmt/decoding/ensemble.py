"""Decoding with the mean probabilities of several models."""

from collections.abc import Sequence

import tensorflow as tf

from keras_nmt.decoding.tensor_utils import compute_log_probs
from keras_nmt.models.protocol import DecoderState, DecoderStepOutput, DecodingModel


class Ensemble:
    """A `DecodingModel` that averages its members' probabilities, and returns the first member's attention weights.

    Args:
        members: Models of any architecture that have the same vocabulary.
    """

    def __init__(self, members: Sequence[DecodingModel]) -> None:
        self.members = members

    def initialize_state(self, source_ids: tf.Tensor, output_token_ids: tf.Tensor) -> DecoderState:
        return _merge_states([member.initialize_state(source_ids, output_token_ids) for member in self.members])

    def decode_step(self, token_ids: tf.Tensor, position: tf.Tensor, state: DecoderState) -> DecoderStepOutput:
        member_states = (DecoderState(*fields) for fields in zip(*state, strict=True))
        outputs = [
            member.decode_step(token_ids, position, member_state)
            for member, member_state in zip(self.members, member_states, strict=True)
        ]
        mean_probabilities = tf.add_n([tf.nn.softmax(output.logits) for output in outputs]) / len(outputs)
        next_state = _merge_states([output.state for output in outputs])
        return DecoderStepOutput(compute_log_probs(mean_probabilities), next_state, outputs[0].attention_weights)


def _merge_states(states: list[DecoderState]) -> DecoderState:
    return DecoderState(*map(list, zip(*states, strict=True)))
