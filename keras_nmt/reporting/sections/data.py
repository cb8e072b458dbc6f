"""Section 1: the corpus, its cleaning statistics and its sentence lengths."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from keras_nmt.config import DataConfig
from keras_nmt.data.cleaning import normalize_pair
from keras_nmt.data.corpus import Corpus
from keras_nmt.data.readers import read_corpora
from keras_nmt.evaluation.analysis import compute_diff
from keras_nmt.files import get_base_name
from keras_nmt.reporting.context import ReportContext
from keras_nmt.reporting.corpus_profile import CorpusProfile
from keras_nmt.reporting.document import (
    Block,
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
from keras_nmt.reporting.plotting import LANGUAGE_COLORS, create_subplots, set_integer_ticks
from keras_nmt.text.languages import LANGUAGES

_MAX_SEARCHED_PAIRS = 20_000  # for normalization examples
_EXAMPLES_PER_LANGUAGE = 3
_HISTOGRAM_QUANTILE = 0.995  # outliers above it would compress the other lengths into one bin


def generate_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    """Yield the corpus's origin, the cleaning tables and the length histograms."""
    config, training_data = context.model_directory.config.data, context.training_data
    filenames = localizer.join_items(map(get_base_name, config.train)) or localizer.get_message("starter")
    origin = "unnamed" if training_data.origin == "missing" and not config.train else training_data.origin
    yield (Paragraph if origin == "read" else Note)(localizer.get_message(f"origin_{origin}", files=filenames))

    if counts := context.profile.counts or context.training_summary.get("data"):
        yield Heading(localizer.get_message("cleaning"))
        source_note = "" if context.profile.counts else localizer.get_message("recorded")
        yield Paragraph(localizer.join_sentences(localizer.get_message("cleaning_text", **counts), source_note))
        yield _build_rule_table(counts, config, localizer)
    if training_data.corpus:
        yield from _generate_example_tables(training_data.corpus, config, localizer)
    yield Heading(localizer.get_message("lengths"))
    yield _plot_lengths(context.profile, localizer)


def _build_rule_table(counts: dict[str, Any], config: DataConfig, localizer: Localizer) -> Table:
    read_count = remaining_count = counts["read"]

    def format_counts(dropped_count: int) -> list[str]:
        return [f"{dropped_count:,}", format_percentage(dropped_count, read_count), f"{remaining_count:,}"]

    rows = [[localizer.get_message("read"), "", "", "", f"{read_count:,}"]]
    for rule, dropped_count in counts["dropped"].items():
        remaining_count -= dropped_count
        description = localizer.get_message(f"{rule}_means", **config.model_dump())
        rows.append([localizer.get_message(rule), description, *format_counts(dropped_count)])
    footer = [localizer.get_message("total"), "", *format_counts(read_count - remaining_count)]
    header = localizer.get_messages("rule", "meaning", "dropped", "share", "left")
    return Table(localizer.get_message("rules_caption"), header, "lprrr", rows, footer)


def _generate_example_tables(corpus: Corpus, config: DataConfig, localizer: Localizer) -> Iterator[Table]:
    if rows := _find_normalization_examples(corpus, config):
        yield Table(localizer.get_message("rewritten_caption"), localizer.get_messages("before", "after"), "pp", rows)
    rows_by_rule: dict[str, list[str]] = {}
    for rule, pair in corpus.dropped:
        rows_by_rule.setdefault(rule, [localizer.get_message(rule), truncate_text(pair.zh), truncate_text(pair.en)])
    if rows_by_rule:
        header = localizer.get_messages("rule", "zh", "en")
        yield Table(localizer.get_message("dropped_caption"), header, "lpp", list(rows_by_rule.values()))


def _find_normalization_examples(corpus: Corpus, config: DataConfig) -> list[list[DiffCell]]:
    raw_pairs = read_corpora(corpus.files, config.encoding, config.columns, config.reader_version)
    # Keyed by the replaced characters, so that each example shows a different change.
    examples: dict[str, dict[frozenset[str], list[DiffCell]]] = {language: {} for language in LANGUAGES}
    for pair in islice(raw_pairs, _MAX_SEARCHED_PAIRS):
        for language, original, normalized in zip(LANGUAGES, pair[:2], normalize_pair(pair)[:2], strict=True):
            if len(examples[language]) < _EXAMPLES_PER_LANGUAGE and original.split() != normalized.split():
                original_spans, normalized_spans = compute_diff(truncate_text(original), truncate_text(normalized))
                row = [DiffCell(original_spans, "red"), DiffCell(normalized_spans, "green")]
                examples[language].setdefault(frozenset(original) - set(normalized), row)
    return [row for language in LANGUAGES for row in examples[language].values()]


def _plot_lengths(profile: CorpusProfile, localizer: Localizer) -> FigureBlock:
    get_message = localizer.get_message
    figure, subplots = create_subplots(2)
    statistics: dict[str, float] = {}
    for axes, language in zip(subplots, LANGUAGES, strict=True):
        lengths, counts = np.array(sorted(profile.lengths[language].items())).T
        max_plotted_length = lengths[np.searchsorted(counts.cumsum(), _HISTOGRAM_QUANTILE * counts.sum())]
        bin_edges = np.arange(max_plotted_length + 2) - 0.5
        label = get_message("trained_on" if profile.counts else "scored_pairs")
        axes.hist(lengths, bin_edges, weights=counts, color=LANGUAGE_COLORS[language], alpha=0.8, label=label)
        if raw_histogram := profile.lengths_read.get(language):
            raw_lengths, raw_counts = zip(*raw_histogram.items(), strict=True)
            axes.hist(
                raw_lengths, bin_edges, weights=raw_counts, histtype="step", color="black", label=get_message("read")
            )
        axes.set(title=get_message(language), xlabel=get_message(f"{language}_length"), ylabel=get_message("sentences"))
        axes.legend()
        set_integer_ticks(axes.xaxis)
        set_integer_ticks(axes.yaxis)
        statistics |= {f"{language}_mean": np.average(lengths, weights=counts), f"{language}_max": lengths[-1]}
    return FigureBlock("lengths", get_message("lengths_caption", fraction=_HISTOGRAM_QUANTILE, **statistics), figure)
