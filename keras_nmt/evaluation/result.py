"""The result of an evaluation, and its serialization as JSON, as text and as files that reproduce the scores."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_nmt.evaluation.analysis import LengthBucket, ScoredSentence, UnknownRate, score_sentences
from keras_nmt.evaluation.error_analysis import ERROR_TYPES, ErrorReport, classify_errors
from keras_nmt.evaluation.metrics import SystemOutput, get_bleu_tokenizer_name
from keras_nmt.evaluation.overlap import Overlap
from keras_nmt.evaluation.significance import DEFAULT_RESAMPLE_COUNT, Comparison, MetricScore
from keras_nmt.evaluation.tables import format_table
from keras_nmt.files import create_directory_atomically, write_lines, write_table
from keras_nmt.text.languages import get_opposite_language

_TRANSLATIONS_FILENAME, _BASELINE_FILENAME = "translations.txt", "baseline.txt"


@dataclass(frozen=True)
class EvaluationResult:
    """The return value of `evaluate`. `bleu`, `chrf` and `ter` are the corpus scores.

    Attributes:
        metrics: The score, confidence interval and signature under `"bleu"`, `"chrf"` and, if computed, `"ter"`.
        comparisons: The paired tests under the same keys. Empty without a baseline.
        length_buckets: BLEU by source length. Empty without sources.
        unknown_token_rates: The rates under `"source"` and `"reference"`. Empty without a model.
        overlaps: The overlap with each model's training data, under `"system"` and `"baseline"`.
        error_reports: The sentences with the lowest chrF, and their errors.
        command: The sacreBLEU command that reproduces the scores in the directory that `save` writes.
        output: The scored sources, translations and references.
        baseline: The same for the baseline, if any.
    """

    metrics: dict[str, MetricScore]
    comparisons: dict[str, Comparison] = field(repr=False)
    length_buckets: list[LengthBucket] = field(repr=False)
    unknown_token_rates: dict[str, UnknownRate] = field(repr=False)
    overlaps: dict[str, list[Overlap]] = field(repr=False)
    error_reports: list[ErrorReport] = field(repr=False)
    command: str = field(repr=False)
    output: SystemOutput = field(repr=False)
    baseline: SystemOutput | None = field(repr=False)

    @property
    def bleu(self) -> float:
        return self.metrics["bleu"].score

    @property
    def chrf(self) -> float:
        return self.metrics["chrf"].score

    @property
    def ter(self) -> float | None:
        """None if TER was disabled, or a sentence exceeds its length limit."""
        return self.metrics["ter"].score if "ter" in self.metrics else None

    @property
    def signature(self) -> str:
        """BLEU's sacreBLEU signature."""
        return self.metrics["bleu"].signature

    @property
    def translations(self) -> list[str]:
        return self.output.translations

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that docs/evaluation.md describes."""
        return {
            **{key: metric.score for key, metric in self.metrics.items()},
            "signature": self.signature,
            "to": self.output.target_language,
            "sentences": len(self.translations),
            "signatures": {key: metric.signature for key, metric in self.metrics.items()},
            "margins": {key: metric.margin for key, metric in self.metrics.items()},
            "by_length": [
                {"shortest": min_length, "longest": max_length, "sentences": sentence_count, "bleu": bleu}
                for min_length, max_length, sentence_count, bleu in self.length_buckets
            ],
            "unknown": {
                side: {"unknown": counts.unknown_count, "tokens": counts.token_count, "rate": counts.rate}
                for side, counts in self.unknown_token_rates.items()
            },
            "against": {
                key: comparison._asdict() | {"baseline": comparison.baseline.score}
                for key, comparison in self.comparisons.items()
            },
            "overlap": {role: [overlap._asdict() for overlap in overlaps] for role, overlaps in self.overlaps.items()},
            "worst": [
                {**report.sentence._asdict(), "kind": report.error_type, "findings": report.evidence}
                for report in self.error_reports
            ],
            "command": self.command,
        }

    def format_text(self) -> str:
        """Return the plain-text tables that `keras-nmt evaluate` prints."""
        sections = (
            self._format_metrics(),
            self._format_comparisons(),
            self._format_overlaps(),
            self._format_length_buckets(),
            self._format_unknown_token_rates(),
            self._format_error_reports(),
        )
        return "\n\n".join(filter(None, sections))

    def save(self, output_directory: str | Path) -> None:
        """Write the texts, `command.txt` and `sentences.tsv`. Raises UserError if `output_directory` has content."""
        reports = classify_errors(self.output, score_sentences(self.output))
        header = ("line", "source", "reference", "translation", "BLEU", "chrF", "errors found by rule")
        with create_directory_atomically(Path(output_directory)) as temporary_directory:
            save_outputs(self.output, temporary_directory, self.baseline)
            write_lines(temporary_directory / "command.txt", [self.command])
            rows = (_build_sentence_row(report.sentence, report.summary) for report in reports)
            write_table(temporary_directory / "sentences.tsv", header, rows)

    def _format_metrics(self) -> str:
        rows = [
            (name, f"{value:.1f}", "" if margin is None else f"± {margin:.1f}", signature)
            for name, value, margin, signature in self.metrics.values()
        ]
        direction = f"{get_opposite_language(self.output.target_language)}-{self.output.target_language}"
        return f"{direction}, {len(self.translations):,} sentences\n{format_table(rows, range(1, 3))}"

    def _format_comparisons(self) -> str:
        rows = [
            (baseline.name, f"{baseline.score:.1f}", f"{difference:+.1f}", f"{p_value:.3f}", verdict)
            for baseline, difference, p_value, verdict in self.comparisons.values()
        ]
        return format_table([("Paired test", "baseline", "difference", "p", ""), *rows], range(1, 4)) if rows else ""

    def _format_overlaps(self) -> str:
        rows = [
            (
                role,
                overlap.format_count(),
                "" if overlap.both_sides is None else f"{overlap.both_sides:,}",
                overlap.model,
            )
            for role, overlaps in self.overlaps.items()
            for overlap in overlaps
        ]
        return format_table([("Training overlap", "pairs", "both sides", ""), *rows], range(1, 3)) if rows else ""

    def _format_length_buckets(self) -> str:
        header = ("Source characters" if self.output.target_language == "en" else "Source words", "sentences", "BLEU")
        rows = [(bucket.label, f"{bucket.sentence_count:,}", f"{bucket.bleu:.1f}") for bucket in self.length_buckets]
        return format_table([header, *rows], range(1, 3)) if rows else ""

    def _format_unknown_token_rates(self) -> str:
        rates = [
            f"{side} {counts.rate:.2%} ({counts.unknown_count:,} of {counts.token_count:,})"
            for side, counts in self.unknown_token_rates.items()
        ]
        return f"Unknown tokens: {', '.join(rates)}" if rates else ""

    def _format_error_reports(self) -> str:
        if not self.error_reports:
            return ""
        counts = Counter(report.error_type for report in self.error_reports)
        summary = ", ".join(f"{error_type} {counts[error_type]}" for error_type in ERROR_TYPES if counts[error_type])
        lines = [f"The worst {len(self.error_reports)} by chrF, sorted automatically: {summary}"]
        for report in sorted(self.error_reports, key=lambda report: ERROR_TYPES.index(report.error_type)):
            sentence = report.sentence
            lines.append(f"\nLine {sentence.number}, chrF {sentence.chrf:.1f}, {report.summary or 'other'}")
            field_names = ("source", "reference", "translation") if sentence.source else ("reference", "translation")
            lines += [f"  {name:<11}  {getattr(sentence, name)}" for name in field_names]
        return "\n".join(lines)


def save_outputs(output: SystemOutput, directory: Path, baseline: SystemOutput | None = None) -> None:
    """Write the translations, references and sources as line-aligned text files in the existing `directory`."""
    write_lines(directory / _TRANSLATIONS_FILENAME, output.translations)
    for filename, references in zip(_get_reference_filenames(output), output.references, strict=True):
        write_lines(directory / filename, references)
    if output.sources:
        write_lines(directory / "sources.txt", output.sources)
    if baseline:
        write_lines(directory / _BASELINE_FILENAME, baseline.translations)


def build_sacrebleu_command(
    output: SystemOutput, metrics: Iterable[str], resample_count: int = DEFAULT_RESAMPLE_COUNT, paired: bool = False
) -> str:
    """Return the command line that reproduces `metrics` from the files of `save_outputs`.

    It contains only relative filenames, so it needs no quoting in any shell.

    Args:
        output: The scored translations.
        metrics: sacreBLEU's metric names, such as `"bleu"`.
        resample_count: The number of bootstrap resamples, or 0 for no intervals.
        paired: Whether to run the paired test against the saved baseline.
    """
    metrics = list(metrics)
    inputs = [_BASELINE_FILENAME, _TRANSLATIONS_FILENAME] if paired else [_TRANSLATIONS_FILENAME]
    arguments = ["sacrebleu", *_get_reference_filenames(output), "-i", *inputs, "-m", *metrics]
    arguments += ["--tokenize", get_bleu_tokenizer_name(output.target_language)]
    if output.target_language == "zh" and "ter" in metrics:
        arguments += ["--ter-normalized", "--ter-asian-support"]
    if output.lowercase:
        arguments += ["--lowercase", "--chrf-lowercase"]
    if resample_count:
        flag = "--paired-bs" if paired else "--confidence"
        arguments += [flag] if resample_count == DEFAULT_RESAMPLE_COUNT else [flag, f"{flag}-n", str(resample_count)]
    return " ".join([*arguments, "-f", "text"])


def _get_reference_filenames(output: SystemOutput) -> list[str]:
    return ["reference.txt", *(f"reference{number}.txt" for number in range(2, len(output.references) + 1))]


def _build_sentence_row(sentence: ScoredSentence, error_summary: str) -> tuple[object, ...]:
    return (*sentence[:4], round(sentence.bleu, 1), round(sentence.chrf, 1), error_summary)
