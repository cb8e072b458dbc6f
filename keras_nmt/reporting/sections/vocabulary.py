"""Section 2: tokenization, BPE merges and vocabulary coverage."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from keras_nmt.evaluation.analysis import DiffSpan, compute_unknown_token_rates
from keras_nmt.reporting.context import ReportContext
from keras_nmt.reporting.document import (
    Block,
    FigureBlock,
    Heading,
    Note,
    Paragraph,
    Table,
    TokenCell,
    format_percentage,
)
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import LANGUAGE_COLORS, create_subplots, format_placeholders, set_integer_ticks
from keras_nmt.text.bpe_tokenizer import BpeTokenizer, MergeTable
from keras_nmt.text.languages import LANGUAGES, Language
from keras_nmt.text.normalise import normalise

SortedCounts = dict[Language, np.ndarray]  # token counts in descending order

_INITIAL_MERGE_COUNT = 12
_LATER_MERGE_COUNTS = (100, 500, 2000)
_EXAMPLE_LENGTHS = {"zh": 14, "en": 32}  # characters
_MAX_CANDIDATE_SENTENCES = 100
_COVERAGE_FRACTIONS = (0.9, 0.99)


def generate_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    """Yield an encoding example, the merge tables, and the frequency and coverage statistics."""
    get_message, profile = localizer.get_message, context.profile
    yield Paragraph(get_message("introduction"))
    yield _build_encoding_table(context, localizer)

    yield Heading(get_message("merges"))
    yield from _generate_merge_blocks(context, localizer)

    yield Heading(get_message("coverage"))
    counts = {language: np.sort(list(profile.token_counts[language].values()))[::-1] for language in LANGUAGES}
    count_source = get_message(
        "in_corpus" if context.training_data.profile else "in_scored", pairs=profile.pairs_encoded
    )
    yield _plot_frequency_and_coverage(counts, get_message("curves_caption", counted=count_source), localizer)
    yield _build_coverage_table(context, counts, get_message("coverage_caption", counted=count_source), localizer)


def _build_encoding_table(context: ReportContext, localizer: Localizer) -> Table:
    pair = min(context.evaluation_pairs.pairs, key=lambda pair: abs(len(pair.en) - 1.5 * _EXAMPLE_LENGTHS["en"]))
    columns: list[Sequence[str | TokenCell]] = [localizer.get_messages("text", "tokens", "ids")]
    for language in LANGUAGES:
        tokenizer = context.model_directory.dictionaries[language]
        text = getattr(pair, language)[: 3 * _EXAMPLE_LENGTHS[language]]
        token_ids = tokenizer.encode(normalise(text, language))
        token_cell = TokenCell(
            [DiffSpan(format_placeholders(tokenizer.tokens[token_id]), False) for token_id in token_ids]
        )
        columns.append([text, token_cell, " ".join(map(str, token_ids))])
    header = ["", *localizer.get_messages(*LANGUAGES)]
    return Table(localizer.get_message("encoding_caption"), header, "lpp", list(zip(*columns, strict=True)))


def _generate_merge_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    dictionaries = context.model_directory.dictionaries
    chinese_tokenizer, english_tokenizer = dictionaries.zh, dictionaries.en
    if not isinstance(chinese_tokenizer, BpeTokenizer) or not isinstance(english_tokenizer, BpeTokenizer):
        yield Note(localizer.get_message("sentencepiece"))
    elif not english_tokenizer.subwords.merges:
        yield Note(localizer.get_message("no_merges" if english_tokenizer.uses_subwords else "whole_words"))
    else:
        is_character_level = chinese_tokenizer.pretokenizer_name == "characters"
        sentences = localizer.get_messages("merges_text", "by_character" if is_character_level else "by_jieba")
        yield Paragraph(localizer.join_sentences(*sentences))
        for tokenizer in [english_tokenizer] if is_character_level else [english_tokenizer, chinese_tokenizer]:
            if tokenizer.subwords.merges:
                yield _build_merge_table(tokenizer, _select_short_sentences(context, tokenizer.language), localizer)


def _select_short_sentences(context: ReportContext, language: Language) -> list[str]:
    texts = (getattr(pair, language) for pair in context.evaluation_pairs.pairs)
    candidates = sorted(texts, key=lambda text: abs(len(text) - _EXAMPLE_LENGTHS[language]))[:_MAX_CANDIDATE_SENTENCES]
    return [normalise(text, language)[: 2 * _EXAMPLE_LENGTHS[language]] for text in candidates]


def _build_merge_table(tokenizer: BpeTokenizer, sentences: list[str], localizer: Localizer) -> Table:
    merges = tokenizer.subwords.merges

    def apply_merges(sentence: str, merge_count: int) -> list[str]:
        return list(chain.from_iterable(map(MergeTable(merges[:merge_count]).split, tokenizer.split_words(sentence))))

    initial_counts = range(min(_INITIAL_MERGE_COUNT, len(merges)) + 1)
    later_counts = (count for count in _LATER_MERGE_COUNTS if count < len(merges))
    # The sentence that the most initial merges change.
    sentence = max(
        sentences, key=lambda sentence: len({len(apply_merges(sentence, count)) for count in initial_counts})
    )
    rows: list[list[str | TokenCell]] = []
    previous_tokens = apply_merges(sentence, 0)
    for merge_count in sorted({*initial_counts, *later_counts, len(merges)}):
        tokens = apply_merges(sentence, merge_count)
        merge_label = " + ".join(merges[merge_count - 1]) if merge_count else ""
        token_cell = TokenCell([DiffSpan(token, token not in previous_tokens) for token in tokens])
        rows.append([f"{merge_count:,}", format_placeholders(merge_label), token_cell, str(len(tokens))])
        previous_tokens = tokens
    language_name = localizer.get_message(tokenizer.language)
    caption = localizer.get_message("merges_caption", language=language_name, merges=len(merges))
    return Table(caption, localizer.get_messages("step", "merge", "sentence_after", "tokens"), "rlpr", rows)


def _plot_frequency_and_coverage(counts: SortedCounts, caption: str, localizer: Localizer) -> FigureBlock:
    get_message = localizer.get_message
    figure, (frequency_axes, coverage_axes) = create_subplots(2)
    for language, sorted_counts in counts.items():
        ranks = np.arange(len(sorted_counts)) + 1
        line_style = {"color": LANGUAGE_COLORS[language], "label": get_message(language)}
        frequency_axes.plot(ranks, sorted_counts, **line_style)
        coverage_axes.plot(ranks, 100 * sorted_counts.cumsum() / sorted_counts.sum(), **line_style)
    frequency_axes.set(xscale="log", yscale="log", xlabel=get_message("rank"), ylabel=get_message("occurrences"))
    coverage_axes.set(
        xscale="log", xlabel=get_message("most_frequent"), ylabel=get_message("text_covered"), ylim=(0, 102)
    )
    frequency_axes.legend()
    for axis in (frequency_axes.xaxis, frequency_axes.yaxis, coverage_axes.xaxis):
        set_integer_ticks(axis)
    return FigureBlock("frequency", caption, figure)


def _build_coverage_table(context: ReportContext, counts: SortedCounts, caption: str, localizer: Localizer) -> Table:
    dictionaries = context.model_directory.dictionaries
    rates_by_side = compute_unknown_token_rates(context.outputs[context.target_language], dictionaries)
    row_labels = localizer.get_messages("size", "occurring", "running", "a_sentence")
    row_labels += [localizer.get_message("covering", fraction=fraction) for fraction in _COVERAGE_FRACTIONS]
    columns = [[*row_labels, localizer.get_message("unknown")]]
    for language, sorted_counts in counts.items():
        total_count, cumulative_counts = sorted_counts.sum(), sorted_counts.cumsum()
        rate = rates_by_side["reference" if language == context.target_language else "source"]
        columns.append(
            [
                *(f"{count:,}" for count in (len(dictionaries[language].vocabulary), len(sorted_counts), total_count)),
                f"{total_count / context.profile.pairs_encoded:.1f}",
                *(
                    f"{np.searchsorted(cumulative_counts, fraction * total_count) + 1:,}"
                    for fraction in _COVERAGE_FRACTIONS
                ),
                f"{rate.unknown_count:,} / {rate.token_count:,} ({format_percentage(*rate)})",
            ]
        )
    return Table(caption, ["", *localizer.get_messages(*LANGUAGES)], "prr", list(zip(*columns, strict=True)))
