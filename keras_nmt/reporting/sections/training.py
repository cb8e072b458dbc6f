"""Section 4: the run's hyperparameters, and the curves from its TensorBoard logs."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray

from keras_nmt.files import get_base_name
from keras_nmt.reporting.context import ReportContext
from keras_nmt.reporting.document import Block, FigureBlock, Heading, Note, Paragraph, Table
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import BLUE, LANGUAGE_COLORS, ORANGE, create_subplots, set_integer_ticks
from keras_nmt.text.languages import Language, get_opposite_language

Curve = dict[int, float]  # values by step
Curves = dict[str, Curve]  # by TensorBoard tag

_HYPERPARAMETER_KEYS = (
    *("minutes", "steps", "epochs", "batch_tokens", "accumulate", "optimiser", "learning_rate", "warmup_steps"),
    *("schedule", "weight_decay", "clip_norm", "label_smoothing", "consistency", "scheduled_sampling"),
)


def generate_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    """Yield the hyperparameter table and, if the model directory has logs, the curves and the validation table."""
    model_directory, get_message = context.model_directory, localizer.get_message
    if not model_directory.corpus_fingerprint:  # an imported model's config has only the default hyperparameters
        yield Note(get_message("imported"))
        return
    train_curves, dev_curves = (read_curves(model_directory.path / "logs" / split) for split in ("train", "dev"))
    if "loss" not in train_curves:
        yield Note(get_message("no_logs"))
    if context.training_summary.get("target_tokens_per_second"):
        yield Paragraph(get_message("finished", **context.training_summary))
    yield _build_hyperparameter_table(context, localizer)
    if "loss" not in train_curves:
        return

    bleu_curves = {
        target_language: dev_curves[tag]
        for target_language in model_directory.config.targets
        if (tag := f"bleu/{get_opposite_language(target_language)}-{target_language}") in dev_curves
    }
    yield Heading(get_message("curves"))
    yield _plot_loss_and_accuracy(train_curves, dev_curves, localizer)
    yield _plot_learning_rate_and_bleu(train_curves, bleu_curves, localizer)
    yield (
        _build_validation_table(dev_curves, bleu_curves, localizer)
        if bleu_curves
        else Note(get_message("no_validation"))
    )


def read_curves(log_directory: Path) -> Curves:
    """Read the scalars of a TensorBoard log directory. If a resumed run repeated a step, the later value is used."""
    curves: Curves = defaultdict(dict)
    for path in sorted(log_directory.glob("*tfevents*")):  # the filenames sort by timestamp
        for event in EventFileLoader(os.fsencode(path)).Load():
            for value in event.summary.value:
                if value.metadata.plugin_data.plugin_name == "scalars":
                    curves[value.tag][event.step] = float(make_ndarray(value.tensor))
    return {tag: dict(sorted(curve.items())) for tag, curve in curves.items()}


def _build_hyperparameter_table(context: ReportContext, localizer: Localizer) -> Table:
    config, get_message = context.model_directory.config, localizer.get_message
    values = {key: getattr(config.training, key) for key in _HYPERPARAMETER_KEYS}
    values |= config.model.model_dump(include={"dropout", "token_dropout"})
    values |= {"deletion": config.augment.deletion, "synonyms": config.augment.synonym_rate}
    values["monolingual"] = localizer.join_items(map(get_base_name, config.augment.monolingual))
    values["init"] = config.init and get_base_name(config.init)
    rows = [[get_message(f"setting_{key}"), key, _format_value(value)] for key, value in values.items() if value]
    rows.append([get_message("setting_seed"), "seed", str(config.seed)])
    return Table(get_message("settings_caption"), localizer.get_messages("setting", "key", "value"), "ple", rows)


def _format_value(value: Any) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}" if isinstance(value, float) else value


def _draw_curve(axes: Axes, curve: Curve, scale: float = 1, **line_style: Any) -> None:
    if curve:
        line_style.setdefault("marker", "o" if len(curve) == 1 else "")
        axes.plot(list(curve), [scale * value for value in curve.values()], **line_style)
        set_integer_ticks(axes.xaxis)


def _plot_loss_and_accuracy(train_curves: Curves, dev_curves: Curves, localizer: Localizer) -> FigureBlock:
    get_message = localizer.get_message
    figure, subplots = create_subplots(2)
    for axes, tag, scale in zip(subplots, ("loss", "accuracy"), (1, 100), strict=True):
        _draw_curve(axes, train_curves[tag], scale, color=BLUE, linewidth=1, label=get_message("train"))
        _draw_curve(axes, dev_curves.get(tag, {}), scale, color=ORANGE, marker="o", label=get_message("dev"))
        axes.set(xlabel=get_message("step"), ylabel=get_message(tag))
    subplots[0].legend()
    losses = train_curves["loss"]
    first_step, last_step = min(losses), max(losses)
    caption = get_message(
        "loss_caption", first=losses[first_step], first_step=first_step, last=losses[last_step], last_step=last_step
    )
    return FigureBlock("loss", caption, figure)


def _plot_learning_rate_and_bleu(
    train_curves: Curves, bleu_curves: dict[Language, Curve], localizer: Localizer
) -> FigureBlock:
    get_message = localizer.get_message
    figure, subplots = create_subplots(2 if bleu_curves else 1)
    _draw_curve(subplots[0], train_curves["learning_rate"], color=BLUE)
    subplots[0].set(xlabel=get_message("step"), ylabel=get_message("learning_rate"), ylim=(0, None))
    subplots[0].yaxis.set_major_formatter("{x:g}")
    for target_language, curve in bleu_curves.items():
        label = localizer.format_direction(target_language)
        _draw_curve(subplots[1], curve, color=LANGUAGE_COLORS[target_language], marker="o", label=label)
    if bleu_curves:
        subplots[1].set(xlabel=get_message("step"), ylabel=get_message("dev_bleu"), ylim=(0, None))
        subplots[1].legend(loc="lower right")
    caption = get_message("rate_and_bleu_caption" if bleu_curves else "rate_caption")
    return FigureBlock("learning-rate-and-bleu", caption, figure)


def _build_validation_table(dev_curves: Curves, bleu_curves: dict[Language, Curve], localizer: Localizer) -> Table:
    columns = [(dev_curves["loss"], ".3f"), (dev_curves["accuracy"], ".1%")]
    columns += [(curve, ".1f") for curve in bleu_curves.values()]
    rows = [
        [f"{step:,}", *(format(curve[step], format_spec) if step in curve else "–" for curve, format_spec in columns)]
        for step in dev_curves["loss"]
    ]
    header = localizer.get_messages("step", "dev_loss", "dev_accuracy")
    header += [f"BLEU {localizer.format_direction(target_language)}" for target_language in bleu_curves]
    return Table(localizer.get_message("validations_caption"), header, "l" + "r" * len(columns), rows)
