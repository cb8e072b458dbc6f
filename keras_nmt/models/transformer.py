"""The Transformer of "Attention Is All You Need" (Vaswani et al., 2017)."""

from dataclasses import fields

from keras import ops

from keras_nmt.config import ModelConfig
from keras_nmt.layers import Decoder, Encoder
from keras_nmt.layers.layer_config import TransformerLayerConfig
from keras_nmt.layers.utils import Tensor
from keras_nmt.models.base import Seq2SeqModel
from keras_nmt.models.protocol import DecoderState, DecoderStepOutput


class Transformer(Seq2SeqModel):
    """An encoder–decoder Transformer. It implements `DecodingModel` with a key-value cache."""

    def create_stacks(self, config: ModelConfig, dtype: str) -> None:
        layer_kwargs = config.model_dump(include={field.name for field in fields(TransformerLayerConfig)})
        layer_config = TransformerLayerConfig(**layer_kwargs, padding_id=self.padding_id, dtype=dtype)
        dropout_rates = config.token_dropout, config.position_dropout
        self.encoder = Encoder(layer_config, config.encoder_layers, *dropout_rates, name="encoder")
        self.decoder = Decoder(layer_config, config.decoder_layers, *dropout_rates, name="decoder")

    def compute_hidden_states(self, source_ids: Tensor, target_ids: Tensor, training: bool | None = None) -> Tensor:
        encoder_outputs = self.encoder(self.source_embedding(source_ids), source_ids, training=training)
        return self.decoder(self.target_embedding(target_ids), encoder_outputs, source_ids, training=training)

    def initialize_state(self, source_ids: Tensor, output_token_ids: Tensor) -> DecoderState:
        encoder_outputs = self.encoder.encode_unpadded(self.source_embedding(source_ids), source_ids)
        cross_attention_cache = self.decoder.compute_cross_attention_cache(encoder_outputs, source_ids)
        empty_cache = [(keys[:, :, :0], values[:, :, :0]) for keys, values in cross_attention_cache[1]]
        return DecoderState(
            shared=self.gather_output_weights(output_token_ids),
            per_sentence=cross_attention_cache,
            per_beam=empty_cache,
        )

    def decode_step(self, token_ids: Tensor, position: Tensor, state: DecoderState) -> DecoderStepOutput:
        embeddings = self.target_embedding(ops.expand_dims(token_ids, 1))
        hidden_states, self_attention_cache, attention_weights = self.decoder.decode_step(
            embeddings, position, state.per_beam, state.per_sentence
        )
        logits = self.compute_output_logits(hidden_states, state.shared)
        return DecoderStepOutput(logits, state._replace(per_beam=self_attention_cache), attention_weights)
