"""Bootstrap confidence intervals, and the paired significance test between two systems."""

from typing import NamedTuple

import numpy as np
from sacrebleu.significance import estimate_ci

from keras_nmt.evaluation.metrics import MetricStatistics, SystemOutput, format_signature

METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}
SIGNIFICANCE_LEVEL = 0.05
DEFAULT_RESAMPLE_COUNT = 1000


class MetricScore(NamedTuple):
    """One metric's corpus score."""

    name: str
    score: float
    margin: float | None  # half the width of the 95% confidence interval; None without resampling
    signature: str


class Comparison(NamedTuple):
    """One metric's paired test."""

    baseline: MetricScore
    difference: float  # the system's score minus the baseline's
    p_value: float
    verdict: str  # "better", "worse" or "no significant difference"


def compute_metrics(
    output: SystemOutput, *, include_ter: bool = True, resample_count: int = DEFAULT_RESAMPLE_COUNT
) -> dict[str, MetricScore]:
    """Compute each metric with its confidence interval.

    Args:
        output: The translations to score.
        include_ter: Whether to compute TER. It is omitted anyway if a sentence exceeds `MAX_TER_TOKENS`.
        resample_count: The number of bootstrap resamples, or 0 for no intervals.

    Returns:
        The scores under the keys `"bleu"`, `"chrf"` and, if computed, `"ter"`.
    """
    scores = {}
    for key, statistics in _get_statistics(output, include_ter).items():
        margin = float(estimate_ci(statistics.compute_bootstrap_scores(resample_count))[1]) if resample_count else None
        signature = format_signature(statistics.metric, output.target_language)
        scores[key] = MetricScore(METRIC_NAMES[key], statistics.compute_corpus_score(), margin, signature)
    return scores


def compare_systems(
    output: SystemOutput,
    baseline: SystemOutput,
    *,
    include_ter: bool = True,
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> dict[str, Comparison]:
    """Run the paired bootstrap test of Koehn (2004), as sacreBLEU's `--paired-bs` does.

    Args:
        output: The translations of the system under test.
        baseline: Another system's translations of the same sentences.
        include_ter: Whether to compare TER.
        resample_count: The number of bootstrap resamples, at least 1.

    Returns:
        The comparisons under the keys `"bleu"`, `"chrf"` and, if computed, `"ter"`.
    """
    system_statistics, baseline_statistics = (_get_statistics(system, include_ter) for system in (output, baseline))
    baseline_scores = compute_metrics(baseline, include_ter="ter" in system_statistics, resample_count=resample_count)
    comparisons = {}
    for key, baseline_score in baseline_scores.items():
        difference = system_statistics[key].compute_corpus_score() - baseline_score.score
        p_value = _compute_p_value(system_statistics[key], baseline_statistics[key], difference, resample_count)
        verdict = "better" if (difference < 0 if key == "ter" else difference > 0) else "worse"
        if p_value >= SIGNIFICANCE_LEVEL:
            verdict = "no significant difference"
        comparisons[key] = Comparison(baseline_score, difference, p_value, verdict)
    return comparisons


def _compute_p_value(
    system: MetricStatistics, baseline: MetricStatistics, difference: float, resample_count: int
) -> float:
    deltas = np.abs(system.compute_bootstrap_scores(resample_count) - baseline.compute_bootstrap_scores(resample_count))
    # Ties support the null hypothesis. sacreBLEU excludes them, so it finds that a system differs from itself.
    return (int(np.sum(deltas - deltas.mean() >= abs(difference))) + 1) / (resample_count + 1)


def _get_statistics(output: SystemOutput, include_ter: bool) -> dict[str, MetricStatistics]:
    return {"bleu": output.bleu, "chrf": output.chrf} | ({"ter": output.ter} if include_ter and output.ter else {})
