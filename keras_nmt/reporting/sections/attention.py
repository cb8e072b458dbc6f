"""Section 5: cross-attention heat maps and statistics."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from keras_nmt.reporting.attention_plot import draw_heat_map, select_layout_engine, select_weights
from keras_nmt.reporting.context import ReportContext
from keras_nmt.reporting.document import Block, FigureBlock, Heading, Note, Paragraph, Table
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import BLUE, FIGURE_WIDTH, GRAY, ORANGE, create_subplots, set_integer_ticks

if TYPE_CHECKING:
    from keras_nmt.translation.results import Attention

_MAX_SAMPLE_SIZE = 200
_MAX_SOURCE_LENGTH = 500  # characters
_EXAMPLE_TOKEN_COUNTS = (9, 14)
_MAX_LABELED_HEADS = 4
_MAX_GRID_HEIGHT = 7.5  # inches
_BIN_COUNT = 10


def generate_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    """Yield example heat maps, then statistics over a sample of the evaluation pairs."""
    if not context.model_directory.config.model.has_attention:
        yield Note(localizer.get_message("no_attention"))
        return
    sources = context.outputs[context.target_language].sources
    sample_indices = np.linspace(0, len(sources) - 1, min(_MAX_SAMPLE_SIZE, len(sources)), dtype=int)
    sample = [sources[index][:_MAX_SOURCE_LENGTH] for index in sample_indices]
    attentions = context.translator.compute_attention(sample, context.target_language, beam=context.beam_size)
    if not attentions:
        yield Note(localizer.get_message("nothing_translated"))
        return

    direction = localizer.format_direction(context.target_language)
    yield Paragraph(localizer.get_message("introduction", sentences=len(attentions), direction=direction))
    examples = _select_examples(attentions)
    yield _plot_examples(examples, localizer)
    if np.prod(examples[0].weights.shape[:2]) > 1:
        yield _plot_head_grid(examples[0], localizer)

    yield Heading(localizer.get_message("statistics"))
    entropies = _average_over_tokens([_compute_entropy(attention.weights) for attention in attentions])
    yield _plot_statistics(attentions, entropies, localizer)
    yield _build_layer_table(attentions, entropies, localizer)
    padding_weight = np.mean([attention.padding_weight for attention in attentions])
    yield Paragraph(localizer.get_message("padding", weight=padding_weight))


def compute_position_map(attentions: list[Attention]) -> np.ndarray:
    """Average the sentences' mean attention, without end tokens, by relative position.

    Returns:
        An array of shape `(target_bins, source_bins)` whose rows sum to 1.
    """
    weight_sums = np.zeros((_BIN_COUNT, _BIN_COUNT))
    for attention in attentions:
        weights = select_weights(attention)[:-1, :-1]
        if weights.size:
            target_overlaps, source_overlaps = map(_compute_bin_overlaps, weights.shape)
            weight_sums += target_overlaps.T @ weights @ source_overlaps
    return weight_sums / np.maximum(weight_sums.sum(axis=1, keepdims=True), 1e-30)


def _compute_bin_overlaps(token_count: int) -> np.ndarray:
    """Return the fraction of each token that falls in each bin: (tokens, bins)."""
    return np.repeat(np.eye(_BIN_COUNT), token_count, axis=0).reshape(token_count, _BIN_COUNT, _BIN_COUNT).mean(axis=1)


def _compute_entropy(weights: np.ndarray) -> np.ndarray:
    """Return the entropy in bits for each target token: (layers, heads, target)."""
    return -(weights * np.log2(np.maximum(weights, 1e-30))).sum(axis=-1)


def _average_over_tokens(values: list[np.ndarray]) -> np.ndarray:
    """Reduce one (layers, heads, target) array per sentence to (layers, heads), weighting all tokens equally."""
    return np.concatenate(values, axis=-1).mean(axis=-1)


def _select_examples(attentions: list[Attention]) -> list[Attention]:
    """Select by length alone, so that the examples are unbiased."""
    lengths = np.array([(len(attention.source), len(attention.target)) for attention in attentions])
    indices = (int(np.abs(lengths - token_count).sum(axis=1).argmin()) for token_count in _EXAMPLE_TOKEN_COUNTS)
    return [attentions[index] for index in dict.fromkeys(indices)]


def _compute_font_size(attention: Attention, subplot_inches: float) -> float:
    return min(8, 55 * subplot_inches / max(attention.weights.shape[2:]))


def _plot_examples(examples: list[Attention], localizer: Localizer) -> FigureBlock:
    figure, subplots = create_subplots(len(examples), height=3.1, grid=False)
    figure.set_layout_engine(select_layout_engine(len(examples)))
    matrices = [select_weights(attention) for attention in examples]
    for axes, attention, weights in zip(subplots, examples, matrices, strict=True):
        image = draw_heat_map(axes, attention, weights, _compute_font_size(attention, 2.3), max(map(np.max, matrices)))
    figure.colorbar(image, ax=subplots, shrink=0.7, label=localizer.get_message("weight"))
    return FigureBlock("attention", localizer.get_message("maps_caption"), figure)


def _plot_head_grid(attention: Attention, localizer: Localizer) -> FigureBlock:
    num_layers, num_heads, *_ = attention.weights.shape
    has_labels = num_heads <= _MAX_LABELED_HEADS
    subplot_inches = min((FIGURE_WIDTH - 0.9) / num_heads, _MAX_GRID_HEIGHT / num_layers, 2.0)
    font_size = _compute_font_size(attention, subplot_inches)
    figure = Figure((FIGURE_WIDTH, num_layers * subplot_inches + 0.4 + 0.5 * has_labels), layout="compressed")
    for (layer, head), axes in np.ndenumerate(figure.subplots(num_layers, num_heads, squeeze=False)):
        draw_heat_map(axes, attention, attention.weights[layer, head], font_size, max_weight=1)
        if not has_labels or layer < num_layers - 1:
            axes.set_xticks([])
        if not has_labels or head:
            axes.set_yticks([])
        if not layer:
            title = localizer.get_message("head_number", number=head + 1) if num_heads <= 8 else str(head + 1)
            axes.set_title(title, size=8)
        if not head:
            axes.set_ylabel(localizer.get_message("layer_number", number=layer + 1), size=8)
    return FigureBlock("attention-heads", localizer.get_message("heads_caption"), figure)


def _plot_statistics(attentions: list[Attention], entropies: np.ndarray, localizer: Localizer) -> FigureBlock:
    figure, (entropy_axes, position_axes) = create_subplots(2, height=2.8, grid=False)
    uniform_entropy = np.average(
        [np.log2(len(attention.source)) for attention in attentions],
        weights=[len(attention.target) for attention in attentions],
    )
    _draw_entropies(entropy_axes, entropies, uniform_entropy, localizer)
    position_map = compute_position_map(attentions)
    image = position_axes.imshow(position_map, cmap="Blues", vmin=0, extent=(0, 1, 1, 0), interpolation="none")
    position_axes.set(xlabel=localizer.get_message("source_position"), ylabel=localizer.get_message("target_position"))
    figure.colorbar(image, ax=position_axes, shrink=0.85, label=localizer.get_message("weight"))
    caption = localizer.get_message("statistics_caption", even=uniform_entropy)
    return FigureBlock("attention-statistics", caption, figure)


def _draw_entropies(axes: Axes, entropies: np.ndarray, uniform_entropy: float, localizer: Localizer) -> None:
    get_message = localizer.get_message
    num_layers, num_heads = entropies.shape
    layer_numbers = np.arange(num_layers) + 1
    axes.axhline(uniform_entropy, color=GRAY, linestyle="--", label=get_message("even"))
    axes.bar(layer_numbers, entropies.mean(axis=1), 0.6, color=BLUE, alpha=0.8, label=get_message("mean_of_heads"))
    if num_heads > 1:
        x_positions = layer_numbers[:, None] + np.linspace(-0.2, 0.2, num_heads)
        axes.plot(x_positions.ravel(), entropies.ravel(), "o", color=ORANGE, label=get_message("one_head"))
    axes.set(xlabel=get_message("layer"), ylabel=get_message("entropy"))
    axes.set(xlim=(0.3, num_layers + 0.7), xticks=layer_numbers, ylim=(0, 1.4 * max(uniform_entropy, 1)))
    axes.legend(loc="upper left", ncols=2, fontsize=8, columnspacing=1, handlelength=1.4)
    set_integer_ticks(axes.yaxis)


def _build_layer_table(attentions: list[Attention], entropies: np.ndarray, localizer: Localizer) -> Table:
    max_weights = _average_over_tokens([attention.weights.max(axis=-1) for attention in attentions])
    end_token_weights = _average_over_tokens([attention.weights[..., -1] for attention in attentions])
    rows = [
        [
            str(layer + 1),
            f"{entropies[layer].mean():.2f}",
            f"{entropies[layer].min():.2f}",
            f"{max_weights[layer].mean():.1%}",
            f"{end_token_weights[layer].mean():.1%}",
        ]
        for layer in range(len(entropies))
    ]
    header = localizer.get_messages("layer", "entropy", "sharpest", "peak", "on_end")
    return Table(localizer.get_message("layers_caption"), header, "lrrrr", rows)
