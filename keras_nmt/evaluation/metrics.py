"""BLEU, chrF and TER from sacreBLEU, on detokenized text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from keras_nmt.compat.sacrebleu_internals import compute_score_from_statistics, extract_sentence_statistics
from keras_nmt.data.readers import Pair
from keras_nmt.evaluation.edit_rate import FastTER
from keras_nmt.text.languages import Language, get_opposite_language
from keras_nmt.text.normalise import convert_to_simplified
from keras_nmt.translation.translator import Translator

_SIMPLIFIED_QUOTES = str.maketrans("「」『』", "“”‘’")
_BOOTSTRAP_SEED = 12345  # sacreBLEU's default, so that its command line draws the same resamples


class CorpusScores(NamedTuple):
    """Corpus-level scores from 0 to 100, and BLEU's sacreBLEU signature."""

    bleu: float
    chrf: float
    signature: str


class MetricStatistics:
    """A metric's additive per-sentence statistics, from which any subset of a test set can be scored.

    Args:
        metric: A sacreBLEU metric.
        translations: One string per sentence.
        references: Shape (reference sets, sentences).
    """

    def __init__(self, metric: Metric, translations: Sequence[str], references: Sequence[Sequence[str]]) -> None:
        self.metric = metric
        self.counts = np.array(extract_sentence_statistics(metric, translations, references))  # (sentences, counts)

    def compute_corpus_score(self, indices: np.ndarray | slice = slice(None)) -> float:
        """Return the score of the sentences that `indices`, which may be a boolean mask, selects."""
        return compute_score_from_statistics(self.metric, self.counts[indices].sum(axis=0).tolist())

    def compute_sentence_scores(self, metric: Metric | None = None) -> list[float]:
        """Return each sentence's score. `metric` overrides `self.metric`, and must take the same statistics."""
        return [compute_score_from_statistics(metric or self.metric, row) for row in self.counts.tolist()]

    def compute_bootstrap_scores(self, resample_count: int) -> np.ndarray:
        """Return the corpus scores of bootstrap resamples, shape (resample_count,)."""
        # Drawn one at a time: sacreBLEU allocates all at once, 80 MB per 1,000 sentences.
        generator, size = np.random.default_rng(_BOOTSTRAP_SEED), len(self.counts)
        return np.array([self.compute_corpus_score(generator.choice(size, size)) for _ in range(resample_count)])


@dataclass
class SystemOutput:
    """A system's translations of a test set, with their sources, references and metric statistics.

    Args:
        target_language: The target language.
        sources: One per translation, or empty if the sources are unknown.
        translations: One string per sentence.
        references: Shape (reference sets, sentences).
        lowercase: Whether BLEU and chrF are case-insensitive.

    Raises:
        ValueError: If the lists differ in length.
    """

    target_language: Language
    sources: list[str]
    translations: list[str]
    references: list[list[str]]
    lowercase: bool = False

    def __post_init__(self) -> None:
        lengths = {len(texts) for texts in (self.sources or self.translations, *self.references)}
        if lengths != {len(self.translations)}:
            raise ValueError(
                f"`sources` and each set of `references` must have the length of `translations`, "
                f"{len(self.translations)}; received {sorted(lengths)}."
            )
        self.sources = _replace_line_breaks(self.sources)
        self.translations = normalize_script(_replace_line_breaks(self.translations), self.target_language)
        self.references = [
            normalize_script(_replace_line_breaks(texts), self.target_language) for texts in self.references
        ]

    @classmethod
    def from_pairs(
        cls, pairs: Sequence[Pair], translations: Sequence[str], target_language: Language, lowercase: bool = False
    ) -> Self:
        """Create an instance whose sources and single reference set are the two sides of `pairs`."""
        sources, references = _split_pairs(pairs, target_language)
        return cls(target_language, sources, list(translations), [references], lowercase)

    @cached_property
    def bleu(self) -> MetricStatistics:
        return MetricStatistics(
            create_bleu_metric(self.target_language, self.lowercase), self.translations, self.references
        )

    @cached_property
    def chrf(self) -> MetricStatistics:
        return MetricStatistics(CHRF(lowercase=self.lowercase), self.translations, self.references)

    @cached_property
    def ter(self) -> MetricStatistics | None:
        """None if a sentence exceeds `MAX_TER_TOKENS`."""
        # Chinese is split into characters only with both options. Otherwise a whole sentence is one token.
        metric = FastTER(normalized=self.target_language == "zh", asian_support=self.target_language == "zh")
        if not all(metric.is_within_limit(text) for texts in (self.translations, *self.references) for text in texts):
            return None
        return MetricStatistics(metric, self.translations, self.references)


def compute_corpus_scores(
    translations: Sequence[str], references: Sequence[str], target_language: Language, lowercase: bool = False
) -> CorpusScores:
    """Compute corpus BLEU and chrF without confidence intervals, as validation does.

    Args:
        translations: One string per sentence.
        references: One per translation.
        target_language: The language of both.
        lowercase: Whether the metrics are case-insensitive.
    """
    translations, references = (normalize_script(texts, target_language) for texts in (translations, references))
    bleu_metric = create_bleu_metric(target_language, lowercase)
    bleu = bleu_metric.corpus_score(translations, [references]).score
    chrf = CHRF(lowercase=lowercase).corpus_score(translations, [references]).score
    return CorpusScores(bleu, chrf, format_signature(bleu_metric, target_language))


def translate_pairs(
    translator: Translator, pairs: Sequence[Pair], target_language: Language, beam: int
) -> tuple[list[str], list[str]]:
    """Return the translations of `pairs` into `target_language`, and their references."""
    sources, references = _split_pairs(pairs, target_language)
    return translator.translate(sources, target_language, beam=beam), references


def get_bleu_tokenizer_name(target_language: Language) -> str:
    # The default tokenizer splits at spaces, and would give nearly all Chinese text a score of 0.
    return "zh" if target_language == "zh" else "13a"


def create_bleu_metric(target_language: Language, lowercase: bool = False) -> BLEU:
    return BLEU(tokenize=get_bleu_tokenizer_name(target_language), lowercase=lowercase, force=True)


def normalize_script(texts: Iterable[str], language: Language) -> list[str]:
    """Convert Chinese to simplified script, since the metrics count a variant character as an error."""
    return (
        [convert_to_simplified(text).translate(_SIMPLIFIED_QUOTES) for text in texts]
        if language == "zh"
        else list(texts)
    )


def format_signature(metric: Metric, target_language: Language) -> str:
    """Return sacreBLEU's signature, with a `script` field where `normalize_script` applies."""
    return f"{metric.get_signature()}{'|script:simplified' if target_language == 'zh' else ''}"


def _split_pairs(pairs: Sequence[Pair], target_language: Language) -> tuple[list[str], list[str]]:
    source_language = get_opposite_language(target_language)
    return [getattr(pair, source_language) for pair in pairs], [getattr(pair, target_language) for pair in pairs]


def _replace_line_breaks(texts: Iterable[str]) -> list[str]:
    """Match what sacreBLEU would read back from a file. A table cell may contain line breaks."""
    return [text.replace("\n", " ").replace("\r", " ").rstrip() for text in texts]
