"""Scoring and timing a trained run, once per direction and decoding variant."""

import json
import logging
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_nmt.config import ConfigOverrides
from keras_nmt.data.readers import Pair
from keras_nmt.evaluation.ablation_table import AblationRow
from keras_nmt.evaluation.metrics import SystemOutput
from keras_nmt.evaluation.significance import compute_metrics
from keras_nmt.experiments.grid import GridPoint
from keras_nmt.experiments.runs import RUNS_DIRECTORY_NAME, Run, compute_digest, extract_texts
from keras_nmt.files import write_atomically
from keras_nmt.text.languages import Language, get_opposite_language
from keras_nmt.translation.translator import Translator

logger = logging.getLogger(__name__)

_MAX_TIMED_SENTENCES = 1000
_TIMED_PASS_COUNT = 3
_SCORING_VERSION = 2  # part of the cache key; version 1 scored Chinese in the script of the input


def score_run(
    run: Run, decoding_points: list[GridPoint], split: str, lowercase: bool, cache_directory: Path
) -> Iterator[tuple[AblationRow, str]]:
    """Yield a table row and its BLEU signature for each direction of `run` and each of `decoding_points`.

    Results are cached in `cache_directory`, keyed by the weights, the decoding options and the sentences.
    """
    translator, pairs, summary = Translator.load(run.path), run.splits[split], run.read_summary()
    input_digest = compute_digest(translator.compute_content_hash(), extract_texts(pairs), lowercase, _SCORING_VERSION)
    model_path = f"{RUNS_DIRECTORY_NAME}/{run.path.name}"
    metadata = {"parameters": summary["parameters"], "steps": summary["steps"], "model": model_path}
    for target_language in run.config.targets:
        for point in decoding_points:
            direction, labels = (
                f"{get_opposite_language(target_language)}-{target_language}",
                run.point.labels | point.labels,
            )
            cache_path = cache_directory / f"{compute_digest(input_digest, target_language, point.settings)}.json"
            if not cache_path.exists():
                logger.info(f"Scoring {direction} {GridPoint(labels, {}).name}")
                scores = _compute_scores(translator, pairs, target_language, point.settings, lowercase)
                with write_atomically(cache_path) as temporary_path:
                    temporary_path.write_text(json.dumps(scores), "utf-8")
            scores = json.loads(cache_path.read_bytes())
            signature = scores.pop("signature")
            yield AblationRow(settings=labels, direction=direction, **metadata, **scores), signature


def _compute_scores(
    translator: Translator, pairs: list[Pair], target_language: Language, options: ConfigOverrides, lowercase: bool
) -> dict[str, Any]:
    sources = [getattr(pair, get_opposite_language(target_language)) for pair in pairs]
    translations = translator.translate(sources, target_language, **options)  # also the warm-up pass
    metrics = compute_metrics(
        SystemOutput.from_pairs(pairs, translations, target_language, lowercase), include_ter=False
    )
    timed_sources = list(dict.fromkeys(sources))[:_MAX_TIMED_SENTENCES]  # the translator deduplicates its input

    def time_translation() -> float:
        start_time = time.perf_counter()
        translator.translate(timed_sources, target_language, **options)
        return time.perf_counter() - start_time

    median_seconds = statistics.median(time_translation() for _ in range(_TIMED_PASS_COUNT))
    return {
        "bleu": metrics["bleu"].score,
        "bleu_margin": metrics["bleu"].margin,
        "chrf": metrics["chrf"].score,
        "signature": metrics["bleu"].signature,
        "sentences_per_second": len(timed_sources) / median_seconds,
    }
