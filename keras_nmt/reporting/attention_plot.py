"""Heat maps of the decoder's cross-attention weights."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import write_atomically
from keras_nmt.reporting.plotting import apply_plot_style, format_token_label

if TYPE_CHECKING:
    from keras_nmt.translation.results import Attention

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
MAX_SENTENCES = 12
_MAX_COLUMNS = 3
_INCHES_PER_TOKEN = 0.26
_LABEL_MARGIN_INCHES = 1.3
_MAX_HEAT_MAP_INCHES = 12  # cells and labels are scaled down to fit
_MAX_FONT_SIZE = 9  # points


def save_attention_plot(attentions: list[Attention], path: Path, layer: int | None, head: int | None) -> None:
    """Save a figure with one heat map per sentence.

    Args:
        attentions: The attention weights of 1 to `MAX_SENTENCES` sentences.
        path: The output file. Its suffix selects the image format.
        layer: The 1-based decoder layer, or `None` for the mean over layers.
        head: The 1-based head, or `None` for the mean over heads.

    Raises:
        UserError: If the suffix is unsupported, or the sentence count, `layer` or `head` is out of range.
    """
    validate_image_suffix(path)
    if not attentions:
        raise UserError("There is no attention to plot: the input has no words that the model translates.")
    if len(attentions) > MAX_SENTENCES:
        raise UserError(
            t"{Parameter('attention')} plots up to {MAX_SENTENCES} sentences, and the input has {len(attentions):,}."
        )
    with apply_plot_style():
        figure = _create_figure(attentions, layer, head)
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, format=path.suffix.lower()[1:], bbox_inches="tight")


def validate_image_suffix(path: Path) -> None:
    """Raise `UserError` unless the suffix of `path` is in `IMAGE_SUFFIXES`."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise UserError(f"Cannot infer an image format from the filename {path}. Use the suffix .png, .svg or .pdf.")


def render_attention_image(attention: Attention) -> np.ndarray:
    """Render the mean over layers and heads as a uint8 RGB array of shape `(height, width, 3)`."""
    with apply_plot_style():
        canvas = FigureCanvasAgg(_create_figure([attention], None, None))
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]


def select_weights(attention: Attention, layer: int | None = None, head: int | None = None) -> np.ndarray:
    """Return the weights of a 1-based `layer` and `head`, of shape `(target, source)`. `None` selects the mean.

    Raises:
        UserError: If `layer` or `head` is out of range.
    """
    weights = attention.weights  # (layers, heads, target, source)
    for name, number in (("layer", layer), ("head", head)):
        if number is not None and not 1 <= number <= len(weights):
            valid_range = f"{name}s 1 to {len(weights)}" if len(weights) > 1 else f"only {name} 1"
            raise UserError(t"There is no {Parameter(name, number)}: this model's cross-attention has {valid_range}.")
        weights = weights.mean(axis=0) if number is None else weights[number - 1]
    return weights


def draw_heat_map(
    axes: Axes, attention: Attention, weights: np.ndarray, font_size: float, max_weight: float
) -> AxesImage:
    """Draw one heat map, with source tokens on the x axis and target tokens on the y axis.

    Args:
        axes: The axes to draw on.
        attention: Supplies the token labels.
        weights: An array of shape `(target, source)`.
        font_size: The size of the labels, in points.
        max_weight: The upper limit of the color scale.
    """
    image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=max_weight, interpolation="none")
    source_labels = [format_token_label(token) for token in attention.source]
    target_labels = [format_token_label(token) for token in attention.target]
    axes.set_xticks(range(len(source_labels)), source_labels, fontsize=font_size)
    axes.set_yticks(range(len(target_labels)), target_labels, fontsize=font_size)
    for label in axes.get_xticklabels():
        if len(label.get_text()) > 1:  # single characters fit unrotated
            label.set_rotation(90)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(True)
    return image


def select_layout_engine(subplot_count: int) -> Literal["compressed", "constrained"]:
    """The compressed layout centers a single heat map, but shrinks several whose shapes differ."""
    return "compressed" if subplot_count == 1 else "constrained"


def _create_figure(attentions: list[Attention], layer: int | None, head: int | None) -> Figure:
    matrices = [select_weights(attention, layer, head) for attention in attentions]
    max_target_length, max_source_length = np.max([weights.shape for weights in matrices], axis=0)
    cell_size = min(_INCHES_PER_TOKEN, _MAX_HEAT_MAP_INCHES / max(max_target_length, max_source_length))
    column_count = min(len(matrices), _MAX_COLUMNS)
    row_count = -(-len(matrices) // column_count)
    width, height = (
        max(length * cell_size, 1.5) + _LABEL_MARGIN_INCHES for length in (max_source_length, max_target_length)
    )
    figure = Figure((column_count * width + 0.7, row_count * height), layout=select_layout_engine(len(matrices)))
    font_size, max_weight = min(_MAX_FONT_SIZE, cell_size * 60), max(map(np.max, matrices))
    for number, (attention, weights) in enumerate(zip(attentions, matrices, strict=True), 1):
        axes = figure.add_subplot(row_count, column_count, number)
        image = draw_heat_map(axes, attention, weights, font_size, max_weight)
    figure.colorbar(image, ax=figure.axes, shrink=1 / row_count, label="attention weight")
    title_parts = (
        f"{name} {number}" if number else f"mean of {name}s" for name, number in (("layer", layer), ("head", head))
    )
    figure.suptitle(", ".join(title_parts).capitalize(), fontsize=_MAX_FONT_SIZE)
    return figure
