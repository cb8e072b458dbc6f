"""Computing a network's parameter count per component from its config alone."""

import math
import re
from typing import NamedTuple

from keras_nmt.config import ModelConfig
from keras_nmt.layers.relative_position_bias import NUM_BUCKETS

SymbolValues = dict[str, int]


class Component(NamedTuple):
    """A kind of sublayer, and the formula for its parameter count."""

    name: str  # a key of phrases/model.yaml
    formula: str  # a sum of products of one-letter symbols, such as "4dd + 4d"
    instance_count: int = 1

    def count_parameters(self, symbol_values: SymbolValues) -> int:
        """Evaluate the formula for one instance."""
        terms = (re.findall(r"\d+|\w", term) for term in self.formula.split("+"))
        return sum(math.prod(symbol_values.get(factor) or int(factor) for factor in term) for term in terms)

    def format_formula(self) -> str:
        return re.sub(r"([a-z])\1", r"\1²", self.formula)


def get_symbol_values(
    config: ModelConfig, source_vocabulary_size: int | None, target_vocabulary_size: int
) -> SymbolValues:
    """Return the values of the formulas' symbols. `source_vocabulary_size` is `None` for a shared embedding."""
    if source_vocabulary_size:
        vocabulary_sizes = {"S": source_vocabulary_size, "T": target_vocabulary_size}
    else:
        vocabulary_sizes = {"V": target_vocabulary_size}
    if config.architecture == "transformer":
        return {**vocabulary_sizes, "d": config.width, "f": config.feed_forward, "h": config.heads}
    return {**vocabulary_sizes, "d": config.width, "u": config.width // 2}


def list_components(config: ModelConfig, shared_embedding: bool) -> list[Component]:
    """Return the network's components. The output layer is tied to the target embedding, so only its bias counts."""
    if shared_embedding:
        embeddings = [Component("shared_table", "Vd")]
    else:
        embeddings = [Component("source_table", "Sd"), Component("target_table", "Td")]
    is_transformer = config.architecture == "transformer"
    stacks = _list_transformer_components(config) if is_transformer else _list_recurrent_components(config)
    output_bias = Component("output_bias", "V" if shared_embedding else "T", config.output_bias)
    return [component for component in (*embeddings, *stacks, output_bias) if component.instance_count]


def _list_transformer_components(config: ModelConfig) -> list[Component]:
    attention_formula = "4dd + 4d" if config.bias else "4dd"
    feed_forward_formula = "2df + f + d" if config.bias else "2df"
    # A pre-norm stack ends with one more normalization layer.
    norm_count = 2 * config.encoder_layers + 3 * config.decoder_layers + 2 * config.pre_norm
    norm_name, norm_formula = ("layer_norms", "2d") if config.norm == "layer" else ("rms_norms", "0")
    return [
        Component("position_biases", f"{NUM_BUCKETS}h", 2 * (config.positions == "relative")),
        Component("encoder_attention", attention_formula, config.encoder_layers),
        Component("encoder_feed_forward", feed_forward_formula, config.encoder_layers),
        Component("decoder_attention", attention_formula, config.decoder_layers),
        Component("source_attention", attention_formula, config.decoder_layers),
        Component("decoder_feed_forward", feed_forward_formula, config.decoder_layers),
        Component(norm_name, norm_formula, norm_count),
    ]


def _list_recurrent_components(config: ModelConfig) -> list[Component]:
    # Keras's GRU has three gates with two biases each; its LSTM has four gates with one bias each, and two states.
    gate_count, bias_count, state_count = (3, 6, 1) if config.cell == "gru" else (4, 4, 2)
    input_count = 1 + config.has_attention  # input feeding concatenates a second vector to the first cell's input
    return [
        Component("encoder_cells", f"{gate_count}du + {gate_count}uu + {bias_count}u", 2 * config.encoder_layers),
        Component("bridge", "dd + d" if state_count == 1 else "2dd + d", state_count * config.decoder_layers),
        Component("first_decoder_cell", f"{gate_count * (input_count + 1)}dd + {bias_count}d"),
        Component("upper_decoder_cells", f"{gate_count * 2}dd + {bias_count}d", config.decoder_layers - 1),
        Component("luong_matrix", "dd", config.attention == "general"),
        Component("combine", "2dd" if config.has_attention else "dd"),
        Component("pointer", "dd", config.copy_words),
    ]
