"""The architecture diagram: encoder and decoder columns, drawn bottom-up like Figure 1 of Vaswani et al. (2017)."""

from itertools import pairwise
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from keras_nmt.config import ModelConfig
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import FIGURE_WIDTH, GRAY

# Lengths are in inches.
_ENCODER_X, _DECODER_X = 1.6, 4.75
_BOX_HALF_WIDTH, _BOX_HEIGHT, _BOX_GAP, _FRAME_GAP = 1.0, 0.25, 0.17, 0.14
_LINE_COLOR = "#39414b"
_FILL_COLORS = {"input": "#f9dfda", "attention": "#fde6c4", "dense": "#d7e7f6", "norm": "#f1f3d3", "output": "#d9f0e3"}


class Box(NamedTuple):
    label: str
    category: str = ""  # a key of _FILL_COLORS; if empty, only the label is drawn
    is_repeated: bool = False  # part of the stacked layer
    uses_encoder_output: bool = False
    residual_span: int = 0  # the number of boxes, ending with this one, that a residual connection bypasses


def draw_architecture(config: ModelConfig, localizer: Localizer) -> Figure:
    """Return the diagram of the network that `config` describes. `localizer` must have the topic `model`."""
    build_boxes = _build_transformer_boxes if config.architecture == "transformer" else _build_recurrent_boxes
    encoder_boxes, decoder_boxes = build_boxes(config, localizer)
    encoder_y_positions, decoder_y_positions = _compute_y_positions(encoder_boxes), _compute_y_positions(decoder_boxes)
    height = max(max(encoder_y_positions) + 0.4, max(decoder_y_positions) + 0.2)
    figure = Figure((FIGURE_WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, FIGURE_WIDTH), ylim=(0, height))
    axes.set_axis_off()
    _draw_column(axes, _ENCODER_X, encoder_boxes, encoder_y_positions, config.encoder_layers, side=-1)
    _draw_column(axes, _DECODER_X, decoder_boxes, decoder_y_positions, config.decoder_layers, side=1)

    top_y, middle_x = encoder_y_positions[-1] + _BOX_HEIGHT / 2, (_ENCODER_X + _DECODER_X) / 2
    waypoints = [(_ENCODER_X, top_y), (_ENCODER_X, top_y + 0.2), (middle_x, top_y + 0.2)]
    for box, y in zip(decoder_boxes, decoder_y_positions, strict=True):
        if box.uses_encoder_output:
            _draw_arrow(axes, *waypoints, (middle_x, y), (_DECODER_X - _BOX_HALF_WIDTH, y))
    return figure


def _build_transformer_boxes(config: ModelConfig, localizer: Localizer) -> tuple[list[Box], list[Box]]:
    get_message = localizer.get_message
    norm = Box("RMSNorm" if config.norm == "rms" else "LayerNorm", "norm", is_repeated=True)

    def build_sublayer(label: str, category: str, uses_encoder_output: bool = False) -> list[Box]:
        box = Box(label, category, True, uses_encoder_output, residual_span=1 + config.pre_norm)
        return [norm, box] if config.pre_norm else [box, norm]

    input_boxes = [Box(get_message("box_embedding", width=config.width), "input")]
    input_boxes += [] if config.positions == "relative" else [Box(get_message("box_positions"), "input")]
    activation = {"relu": "ReLU", "gelu": "GELU", "swish": "Swish"}[config.activation]
    feed_forward_label = get_message("box_feed_forward", inner=config.feed_forward, activation=activation)
    final_boxes = build_sublayer(feed_forward_label, "dense") + [norm._replace(is_repeated=False)] * config.pre_norm
    encoder_boxes = [
        Box(get_message("box_source")),
        *input_boxes,
        *build_sublayer(get_message("box_self", heads=config.heads), "attention"),
        *final_boxes,
    ]
    decoder_boxes = [
        Box(get_message("box_target")),
        *input_boxes,
        *build_sublayer(get_message("box_masked", heads=config.heads), "attention"),
        *build_sublayer(get_message("box_cross", heads=config.heads), "attention", uses_encoder_output=True),
        *final_boxes,
        Box(get_message("box_logits"), "output"),
        Box(get_message("box_next")),
    ]
    return encoder_boxes, decoder_boxes


def _build_recurrent_boxes(config: ModelConfig, localizer: Localizer) -> tuple[list[Box], list[Box]]:
    get_message, cell_name = localizer.get_message, config.cell.upper()
    embedding = Box(get_message("box_embedding", width=config.width), "input")
    encoder_boxes = [
        Box(get_message("box_source")),
        embedding,
        Box(get_message("box_bidirectional", cell=cell_name, units=config.width // 2), "dense", is_repeated=True),
    ]
    attention = Box(get_message("box_luong", score=config.attention), "attention", uses_encoder_output=True)
    decoder_boxes = [Box(get_message("box_target")), embedding]
    decoder_boxes += [Box(get_message("box_feeding"), "input")] * config.has_attention
    decoder_boxes += [Box(f"{cell_name}, {config.width}", "dense", is_repeated=True, uses_encoder_output=True)]
    decoder_boxes += [attention] * config.has_attention
    decoder_boxes += [Box(get_message("box_combine"), "dense"), Box(get_message("box_logits"), "output")]
    decoder_boxes += [Box(get_message("box_pointer"), "attention", uses_encoder_output=True)] * config.copy_words
    return encoder_boxes, [*decoder_boxes, Box(get_message("box_next"))]


def _compute_y_positions(boxes: list[Box]) -> list[float]:
    """Return each box's center, with extra spacing for the frame and for residual sums."""
    y_positions = [_BOX_HEIGHT / 2]
    for previous_box, box in pairwise(boxes):
        crosses_frame = previous_box.is_repeated != box.is_repeated
        spacing = _BOX_GAP + _FRAME_GAP * crosses_frame + _BOX_GAP * bool(previous_box.residual_span)
        y_positions.append(y_positions[-1] + _BOX_HEIGHT + spacing)
    return y_positions


def _draw_column(axes: Axes, x: float, boxes: list[Box], y_positions: list[float], num_layers: int, side: int) -> None:
    """Residual connections and the layer count are drawn on `side`: -1 for left, 1 for right."""
    first_index, last_index = (select(i for i, box in enumerate(boxes) if box.is_repeated) for select in (min, max))
    frame_bottom = y_positions[first_index] - _BOX_HEIGHT / 2 - 0.2
    frame_top = y_positions[last_index] + _BOX_HEIGHT / 2 + (0.26 if boxes[last_index].residual_span else 0.1)
    frame_y = (frame_bottom + frame_top) / 2
    _draw_rectangle(axes, x, frame_y, _BOX_HALF_WIDTH + 0.22, frame_top - frame_bottom, "#f6f7f9", GRAY)
    axes.text(x + side * (_BOX_HALF_WIDTH + 0.41), frame_y, f"× {num_layers}", ha="center", va="center", size=10)
    for index, (box, y) in enumerate(zip(boxes, y_positions, strict=True)):
        if box.category:
            _draw_rectangle(axes, x, y, _BOX_HALF_WIDTH, _BOX_HEIGHT, _FILL_COLORS[box.category], _LINE_COLOR)
        axes.text(x, y, box.label, ha="center", va="center_baseline", size=8)
        if index:
            _draw_arrow(axes, (x, y_positions[index - 1] + _BOX_HEIGHT / 2), (x, y - _BOX_HEIGHT / 2))
        if box.residual_span:
            branch_y = y_positions[index + 1 - box.residual_span] - _BOX_HEIGHT / 2 - 0.11
            _draw_residual_connection(axes, x, branch_y, y + _BOX_HEIGHT / 2 + 0.115, side)


def _draw_residual_connection(axes: Axes, x: float, branch_y: float, sum_y: float, side: int) -> None:
    outer_x = x + side * (_BOX_HALF_WIDTH + 0.12)
    _draw_arrow(axes, (x, branch_y), (outer_x, branch_y), (outer_x, sum_y), (x + side * 0.06, sum_y))
    axes.plot(x, sum_y, "o", markersize=8, color=_LINE_COLOR, markerfacecolor="white", markeredgewidth=0.8, zorder=4)
    axes.plot(x, sum_y, "+", markersize=5, color=_LINE_COLOR, markeredgewidth=0.8, zorder=5)


def _draw_rectangle(
    axes: Axes, x: float, y: float, half_width: float, height: float, facecolor: str, edgecolor: str
) -> None:
    corner, box_style = (x - half_width, y - height / 2), "round,pad=0,rounding_size=0.05"
    axes.add_patch(FancyBboxPatch(corner, 2 * half_width, height, box_style, fc=facecolor, ec=edgecolor, linewidth=0.7))


def _draw_arrow(axes: Axes, *points: tuple[float, float]) -> None:
    axes.plot(*zip(*points[:-1], strict=True), color=_LINE_COLOR, linewidth=0.8)
    style = {"arrowstyle": "-|>", "color": _LINE_COLOR, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", points[-1], points[-2], arrowprops=style | {"mutation_scale": 7})
