"""The recurrent encoder–decoder (Sutskever et al., 2014), with the attention of Luong et al. (2015)."""

from keras import ops

from keras_nmt.config import ModelConfig
from keras_nmt.layers import CopyPointer, RecurrentDecoder, RecurrentEncoder
from keras_nmt.layers.utils import Tensor
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.models.protocol import DecoderState, DecoderStepOutput


class RecurrentModel(Seq2SeqModel):
    """A GRU or LSTM model, optionally with a copy mechanism. It implements `DecodingModel`."""

    def create_stacks(self, config: ModelConfig, dtype: str) -> None:
        stack_kwargs = {**config.model_dump(include={"cell", "dropout", "token_dropout"}), "dtype": dtype}
        self.encoder = RecurrentEncoder(config.width, config.encoder_layers, **stack_kwargs, name="encoder")
        self.decoder = RecurrentDecoder(
            config.width, config.decoder_layers, attention=config.attention, **stack_kwargs, name="decoder"
        )
        if self.has_copy_pointer:
            self.pointer = CopyPointer(config.width, dtype=dtype, name="pointer")

    def call(self, inputs: list[Tensor], training: bool | None = None) -> Tensor:
        source_ids, target_ids = inputs
        encoder_outputs, decoder_outputs = self._apply_stacks(source_ids, target_ids, training)
        logits = self.target_embedding(decoder_outputs, reverse=True)
        return self.pointer(logits, decoder_outputs, encoder_outputs, source_ids) if self.has_copy_pointer else logits

    def compute_hidden_states(self, source_ids: Tensor, target_ids: Tensor, training: bool | None = None) -> Tensor:
        _, decoder_outputs = self._apply_stacks(source_ids, target_ids, training)
        return decoder_outputs

    def _apply_stacks(self, source_ids: Tensor, target_ids: Tensor, training: bool | None) -> tuple[Tensor, Tensor]:
        encoder_outputs, encoder_states = self.encoder(self.source_embedding(source_ids), source_ids, training=training)
        embeddings = self.target_embedding(target_ids)
        return encoder_outputs, self.decoder(embeddings, encoder_outputs, encoder_states, source_ids, training=training)

    def initialize_state(self, source_ids: Tensor, output_token_ids: Tensor) -> DecoderState:
        encoder_outputs, encoder_states = self.encoder(self.source_embedding(source_ids), source_ids)
        return DecoderState(
            shared=(self.gather_output_weights(output_token_ids), output_token_ids),
            per_sentence=(self.decoder.compute_attention_cache(encoder_outputs, source_ids), source_ids),
            per_beam=self.decoder.compute_initial_states(encoder_states),
        )

    def decode_step(self, token_ids: Tensor, position: Tensor, state: DecoderState) -> DecoderStepOutput:
        (output_weights, output_token_ids), (attention_cache, source_ids) = state.shared, state.per_sentence
        outputs, cell_states, attention_weights = self.decoder.loop.cell.decode_step(
            self.target_embedding(token_ids), state.per_beam, attention_cache
        )
        logits = self.compute_output_logits(outputs, output_weights)
        if self.has_copy_pointer:  # the pointer treats a sentence's K beams as K target positions
            grouped_inputs = (
                ops.reshape(tensor, (ops.shape(source_ids)[0], -1, ops.shape(tensor)[1]))
                for tensor in (logits, outputs)
            )
            encoder_outputs = attention_cache[1][:, 0]
            grouped_logits = self.pointer(*grouped_inputs, encoder_outputs, source_ids, output_token_ids)
            logits = ops.reshape(grouped_logits, ops.shape(logits))
        return DecoderStepOutput(logits, state._replace(per_beam=cell_states), attention_weights)
