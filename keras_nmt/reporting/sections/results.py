"""Section 7: evaluation scores, example translations and error analysis."""

from collections.abc import Iterator

import numpy as np

from keras_nmt.evaluation.ablation_table import AblationTable
from keras_nmt.evaluation.analysis import ScoredSentence, compute_bleu_by_length, compute_diff, score_sentences
from keras_nmt.evaluation.error_analysis import ERROR_TYPES, find_worst_sentences
from keras_nmt.evaluation.metrics import SystemOutput
from keras_nmt.evaluation.overlap import measure_overlap
from keras_nmt.evaluation.result import build_sacrebleu_command, save_outputs
from keras_nmt.evaluation.significance import DEFAULT_RESAMPLE_COUNT
from keras_nmt.files import get_base_name
from keras_nmt.reporting.context import ReportContext
from keras_nmt.reporting.document import (
    Block,
    Command,
    DiffCell,
    FigureBlock,
    Heading,
    Note,
    Paragraph,
    Table,
    format_percentage,
    truncate_text,
)
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import LANGUAGE_COLORS, create_subplots
from keras_nmt.text.languages import get_opposite_language

_EXAMPLE_COUNT = 12
_MIN_RELIABLE_PAIR_COUNT = 100
_COMPARISON_COLUMN_SPEC = "rpppr"


def generate_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    """Yield the scores, the ablation table, examples and the error analysis, and write the translations."""
    yield Heading(localizer.get_message("scores"))
    yield from _generate_introduction(context, localizer)
    yield _build_score_table(context, localizer)
    yield from _generate_reproduction_steps(context, localizer)
    yield _plot_bleu_by_length(context, localizer)
    if context.ablation_table:
        yield Heading(localizer.get_message("ablation"))
        yield _build_ablation_table(context.ablation_table, localizer)
    yield Heading(localizer.get_message("side_by_side"))
    yield _build_example_table(context.outputs[context.target_language], localizer)
    yield Heading(localizer.get_message("errors"))
    yield from _generate_error_analysis(context.outputs[context.target_language], localizer)


def describe_evaluation_pairs(context: ReportContext, localizer: Localizer) -> str:
    """Return a noun phrase with the count and origin of the evaluation pairs."""
    origin, filenames, pairs = context.evaluation_pairs
    key = f"pairs_{origin}" if filenames or origin == "sample" else f"pairs_{origin}_held_out"
    return localizer.get_message(key, pairs=len(pairs), files=localizer.join_items(map(get_base_name, filenames)))


def _generate_introduction(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    get_message, (origin, _, pairs) = localizer.get_message, context.evaluation_pairs
    description = describe_evaluation_pairs(context, localizer)
    casing_note = get_message("lowercase") if context.model_directory.config.text.lowercase else ""
    introduction = get_message("introduction", pairs=description, beam=context.beam_size)
    yield Paragraph(localizer.join_sentences(introduction, casing_note))
    if origin in ("dev", "sample"):
        yield Note(get_message(f"caution_{origin}"))
    overlap = measure_overlap(context.model_directory, ((pair.zh, pair.en) for pair in pairs))
    if overlap.pairs:
        yield Note(get_message("caution_overlap", overlapping=overlap.pairs))
    if not overlap.complete:
        yield Note(get_message("caution_overlap_unknown"))
    if len(pairs) < _MIN_RELIABLE_PAIR_COUNT:
        yield Note(get_message("caution_few"))


def _build_score_table(context: ReportContext, localizer: Localizer) -> Table:
    rows = [
        [localizer.format_direction(target_language), metric_name, f"{score:.1f}", f"± {margin:.1f}", signature]
        for target_language, measurements in context.measurements.items()
        for metric_name, score, margin, signature in measurements.values()
    ]
    header = localizer.get_messages("direction_name", "metric", "score", "interval", "signature")
    return Table(localizer.get_message("scores_caption", resamples=DEFAULT_RESAMPLE_COUNT), header, "llrrp", rows)


def _generate_reproduction_steps(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    for target_language, outputs in context.outputs.items():
        relative_directory = f"translations/{get_opposite_language(target_language)}-{target_language}"
        (context.output_directory / relative_directory).mkdir(parents=True)
        save_outputs(outputs, context.output_directory / relative_directory)
        direction = localizer.format_direction(target_language)
        yield Paragraph(localizer.get_message("reproduce", direction=direction, directory=relative_directory))
        yield Command(build_sacrebleu_command(outputs, context.measurements[target_language]))


def _plot_bleu_by_length(context: ReportContext, localizer: Localizer) -> FigureBlock:
    figure, subplots = create_subplots(len(context.outputs))
    for axes, (target_language, outputs) in zip(subplots, context.outputs.items(), strict=True):
        buckets = compute_bleu_by_length(outputs)
        labels = [f"{bucket.label}\n({bucket.sentence_count:,})" for bucket in buckets]
        scores = [bucket.bleu for bucket in buckets]
        bars = axes.bar(labels, scores, 0.7, color=LANGUAGE_COLORS[target_language], alpha=0.8)
        axes.bar_label(bars, fmt="%.1f", size=8, padding=1)
        x_label = localizer.get_message(f"{get_opposite_language(target_language)}_length")
        axes.set(title=localizer.format_direction(target_language), xlabel=x_label, ylabel="BLEU")
        axes.set_ylim(0, 1.15 * max(1, *scores))
        axes.tick_params("x", labelsize=8 if len(subplots) == 1 else 6.5, length=0)
    return FigureBlock("bleu-by-length", localizer.get_message("length_caption"), figure)


def _build_ablation_table(table: AblationTable, localizer: Localizer) -> Table:
    header = [*table.varied_keys, *localizer.get_messages("direction_name", "parameters", "steps")]
    header += ["BLEU", "±", "chrF", localizer.get_message("speed")]
    budget = localizer.join_items(f"{key} = {value:,}" for key, value in table.budget.items())
    split_name = localizer.get_message(table.split)
    caption = localizer.get_message("ablation_caption", budget=budget, sentences=table.sentences, split=split_name)
    return Table(caption, header, "p" * len(table.varied_keys) + "lrrrrrr", table.format_cells())


def _build_comparison_row(sentence: ScoredSentence) -> list[str | DiffCell]:
    reference_spans, translation_spans = compute_diff(
        truncate_text(sentence.reference), truncate_text(sentence.translation)
    )
    return [
        str(sentence.number),
        truncate_text(sentence.source),
        DiffCell(reference_spans, "green"),
        DiffCell(translation_spans, "red"),
        f"{sentence.chrf:.0f}",
    ]


def _build_comparison_header(localizer: Localizer) -> list[str]:
    return [*localizer.get_messages("line", "source", "reference", "output"), "chrF"]


def _build_example_table(outputs: SystemOutput, localizer: Localizer) -> Table:
    """Select sentences at evenly spaced quantiles of chrF."""
    sentences = sorted(score_sentences(outputs), key=lambda sentence: -sentence.chrf)
    indices = np.unique(((np.arange(_EXAMPLE_COUNT) + 0.5) * len(sentences) / _EXAMPLE_COUNT).astype(int))
    caption = localizer.get_message("examples_caption", direction=localizer.format_direction(outputs.target_language))
    rows = [_build_comparison_row(sentences[index]) for index in indices]
    return Table(caption, _build_comparison_header(localizer), _COMPARISON_COLUMN_SPEC, rows)


def _generate_error_analysis(outputs: SystemOutput, localizer: Localizer) -> Iterator[Block]:
    get_message, errors = localizer.get_message, find_worst_sentences(outputs)
    if not errors:
        yield Paragraph(get_message("no_errors"))
        return
    yield Paragraph(
        get_message("errors_text", count=len(errors), direction=localizer.format_direction(outputs.target_language))
    )
    yield Note(get_message("automatic"))
    yield _build_category_table([error.error_type for error in errors], localizer)
    for category in ERROR_TYPES:
        if not (category_errors := [error for error in errors if error.error_type == category]):
            continue
        header, column_spec = _build_comparison_header(localizer), _COMPARISON_COLUMN_SPEC
        rows = [_build_comparison_row(error.sentence) for error in category_errors]
        if category != "other":
            header, column_spec = [*header, get_message("evidence")], column_spec + "e"
            for row, error in zip(rows, category_errors, strict=True):
                row.append(truncate_text(error.evidence[category]))
        yield Table(get_message("kind_caption", kind=get_message(category), count=len(rows)), header, column_spec, rows)


def _build_category_table(error_categories: list[str], localizer: Localizer) -> Table:
    def format_count(count: int) -> list[str]:
        return [str(count), format_percentage(count, len(error_categories))]

    rows = [
        [*localizer.get_messages(category, f"{category} means"), *format_count(error_categories.count(category))]
        for category in ERROR_TYPES
    ]
    header = localizer.get_messages("kind", "rule", "sentences", "share")
    footer = [localizer.get_message("total"), "", *format_count(len(error_categories))]
    return Table(localizer.get_message("kinds_caption"), header, "lprr", rows, footer)
