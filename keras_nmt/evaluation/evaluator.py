"""`evaluate`, the function behind `keras-nmt evaluate`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_nmt.errors import Message, Parameter, UserError
from keras_nmt.evaluation.analysis import compute_bleu_by_length, compute_unknown_token_rates
from keras_nmt.evaluation.datasets import EvaluationDataset, detect_majority_language, warn_of_language_mismatch
from keras_nmt.evaluation.edit_rate import MAX_TER_TOKENS
from keras_nmt.evaluation.error_analysis import find_worst_sentences
from keras_nmt.evaluation.metrics import SystemOutput
from keras_nmt.evaluation.overlap import Overlap, measure_overlap, warn_of_overlap
from keras_nmt.evaluation.result import EvaluationResult, build_sacrebleu_command
from keras_nmt.evaluation.significance import DEFAULT_RESAMPLE_COUNT, compare_systems, compute_metrics
from keras_nmt.files import require_unused_path
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.glossary import Glossary
from keras_nmt.text.languages import Language, is_traditional_code, parse_language
from keras_nmt.translation.translator import Translator

logger = logging.getLogger(__name__)

type Paths = str | Path | Sequence[str | Path]
type _LoadedSystem = Translator | list[str]

_MIN_RESAMPLES, _MAX_RESAMPLES = 100, 100_000
_MIN_PAIRED_TEST_SENTENCES = 100


@dataclass(frozen=True)
class _SystemSpec:
    """A system to score: existing `translations`, or else the ensemble of `model_paths`, or else the shipped model."""

    model_paths: list[Path]
    translations: Path | list[str] | None

    @property
    def is_model(self) -> bool:
        return self.translations is None

    @property
    def name(self) -> str:
        if self.is_model:
            return " + ".join(map(str, self.model_paths)) or "the shipped model"
        return str(self.translations) if isinstance(self.translations, Path) else "the list of translations"

    def load(self, dataset: EvaluationDataset, engine: str, precision: str | None) -> _LoadedSystem:
        if self.translations is None:
            return Translator.load(self.model_paths or None, engine, precision)
        return dataset.load_aligned_lines(self.translations)

    def open_models(self) -> list[ModelDirectory]:
        if not self.is_model:
            return []
        return [ModelDirectory.open(path) for path in self.model_paths] or [ModelDirectory.open()]


def evaluate(
    model: Paths | None = None,
    *,
    data: Paths | Iterable[tuple[str, str]] | None = None,
    to: str | None = None,
    translations: str | Path | Iterable[str] | None = None,
    references: Paths = (),
    against: Paths | None = None,
    against_translations: str | Path | Iterable[str] | None = None,
    lowercase: bool | None = None,
    ter: bool = True,
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    worst: int = 0,
    out: str | Path | None = None,
    glossary: Glossary | Mapping[str, str] | str | Path | None = None,
    engine: str = "keras",
    precision: str | None = None,
    encoding: str | None = None,
    columns: str | None = None,
    **search_options: Any,
) -> EvaluationResult:
    """Score a model, or existing translations, with sacreBLEU's BLEU, chrF and TER.

    Each argument has the name of a flag of `keras-nmt evaluate`. Warnings go to the `keras_nmt` logger.

    Example:

    ```python
    result = keras_nmt.evaluate(data=[("我喜欢喝茶。", "I like drinking tea.")], to="en")
    print(result.bleu, result.chrf)
    ```

    Args:
        model: A model directory or checkpoint, a list of them for an ensemble, or None for the shipped model.
        data: Corpus files in any supported format, or (zh, en) pairs of strings. Defaults to the test split of the
            run that trained `model` or `against`.
        to: The target language, `"en"` or `"zh"`. Defaults to the model's first target, or to the language of
            `translations`.
        translations: Translations to score instead of a model's: a text file's path, or one string per sentence.
        references: Text files of additional references. Without `data`, all references of `translations`.
        against: The baseline model or ensemble of a paired bootstrap test.
        against_translations: The baseline's translations, instead of `against`.
        lowercase: Whether BLEU and chrF are case-insensitive. Defaults to whether a model has `text.lowercase`.
        ter: Whether to compute TER, the slowest metric.
        resamples: The number of bootstrap resamples, from 100 to 100,000, or 0 for no confidence intervals.
        worst: The number of lowest-scoring sentences whose errors are classified.
        out: A new directory for the texts and the sentence-level scores.
        glossary: As for `Translator.translate`.
        engine: As for `Translator.load`.
        precision: As for `Translator.load`.
        encoding: The encoding of all input files. Defaults to UTF-8, or to an XML file's declaration.
        columns: The Chinese and English columns of a tabular corpus, such as `"2,1"`.
        **search_options: Decoding options such as `beam`, as for `Translator.translate`.

    Returns:
        An `EvaluationResult`, whose `bleu`, `chrf` and `ter` are the corpus scores.

    Raises:
        UserError: If arguments conflict or are out of range, or an input is malformed.
        OSError: If a file cannot be read or written.
    """
    system_spec = _SystemSpec(_convert_to_paths(model), _convert_translations(translations))
    baseline_spec = None
    if against or against_translations is not None:
        baseline_spec = _SystemSpec(_convert_to_paths(against), _convert_translations(against_translations))
    reference_paths = _convert_to_paths(references)
    if data is None:
        _validate_missing_data(system_spec, baseline_spec, reference_paths)
    _validate_systems(system_spec, baseline_spec, has_decoding_options=bool(search_options or glossary))
    _validate_options(to, resamples, worst, is_paired=baseline_spec is not None)
    if out is not None:
        require_unused_path(Path(out))

    target_language = parse_language(to) if to else None
    data_filenames: list[str] = []
    if data is not None:
        dataset, data_filenames = _load_data(data, encoding, columns)
    elif system_spec.is_model:
        models = [ModelDirectory.open(path) for path in system_spec.model_paths + _convert_to_paths(against)]
        dataset = EvaluationDataset.from_runs(models, encoding)
    else:
        dataset = EvaluationDataset.from_references(reference_paths.pop(0), target_language, encoding)

    specs = {"system": system_spec} | ({"baseline": baseline_spec} if baseline_spec else {})
    systems = {role: spec.load(dataset, engine, precision) for role, spec in specs.items()}
    if isinstance(glossary, str | Path):
        glossary = Glossary.load(glossary, encoding or "utf-8")
    translate_options = {"glossary": glossary, **search_options}
    outputs = _generate_outputs(systems, dataset, target_language, reference_paths, lowercase, translate_options)
    dictionaries = None if isinstance(systems["system"], list) else systems["system"].model_directory.dictionaries
    overlaps = _measure_overlaps(specs, dataset, data_filenames)
    result = _compute_result(outputs["system"], outputs.get("baseline"), dictionaries, overlaps, ter, resamples, worst)
    _log_notices(result, system_spec, baseline_spec, include_ter=ter)
    if out is not None:
        result.save(out)
    return result


def _convert_to_paths(paths: Paths | None) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths or ()]


def _convert_translations(translations: str | Path | Iterable[str] | None) -> Path | list[str] | None:
    if translations is None:
        return None
    if isinstance(translations, str | Path):
        return Path(translations)
    lines = list(translations)
    for index, line in enumerate(lines):
        if not isinstance(line, str):
            raise UserError(f"Each translation must be a string; received {line!r:.60} at index {index}.")
    return lines


def _validate_missing_data(system: _SystemSpec, baseline: _SystemSpec | None, reference_paths: list[Path]) -> None:
    """Raise UserError unless references or a model's test split can replace `data`."""
    has_baseline_model = baseline is not None and baseline.is_model
    if not system.is_model and (has_baseline_model or not reference_paths):
        raise UserError(
            t"Specify the test pairs with {Parameter('data')}. "
            t"{Parameter('references')} alone is enough only to score existing translations."
        )
    if system.is_model and not system.model_paths and not has_baseline_model:
        raise UserError(
            t"Specify the test pairs with {Parameter('data')}, or a {Parameter('model')} whose run has a test split."
        )


def _validate_systems(system: _SystemSpec, baseline: _SystemSpec | None, has_decoding_options: bool) -> None:
    model, translations = Parameter("model"), Parameter("translations")
    against, against_translations = Parameter("against"), Parameter("against_translations")
    specs = [system, baseline] if baseline else [system]
    if system.model_paths and not system.is_model:
        raise UserError(
            t"Specify {model} or {translations}. To compare the two, pass the file as {against_translations}."
        )
    if baseline and baseline.model_paths and not baseline.is_model:
        raise UserError(t"Specify {against} or {against_translations}, not both.")
    for spec in specs:
        if isinstance(spec.translations, Path) and spec.translations.is_dir():
            raise UserError(
                t"{spec.translations} is a directory. Pass a model as {model} or {against}, or a file of translations."
            )
    for path in baseline.model_paths if baseline else []:
        if path.is_file() and path.suffix != ".h5":
            raise UserError(t"{path} is not a model. Pass a file of translations as {against_translations}.")
    if has_decoding_options and not any(spec.is_model for spec in specs):
        raise UserError(t"{translations} are scored unchanged. Omit the decoding options.")


def _validate_options(language_code: str | None, resample_count: int, worst_count: int, is_paired: bool) -> None:
    if language_code and is_traditional_code(language_code):
        raise UserError(t"evaluate scores simplified Chinese. Use {Parameter('to', 'zh')}.")
    if (resample_count or is_paired) and not _MIN_RESAMPLES <= resample_count <= _MAX_RESAMPLES:
        valid_range = f"from {_MIN_RESAMPLES} to {_MAX_RESAMPLES:,}, or 0 without a paired test"
        raise UserError(t"{Parameter('resamples')} must be {valid_range}; received {resample_count}.")
    if worst_count < 0:
        raise UserError(t"{Parameter('worst')} must be at least 0; received {worst_count}.")


def _load_data(
    data: Paths | Iterable[tuple[str, str]], encoding: str | None, columns: str | None
) -> tuple[EvaluationDataset, list[str]]:
    """Return the dataset and its filenames, which are empty for in-memory pairs."""
    items: list[object] = [data] if isinstance(data, str | Path) else list(data)
    if items and all(isinstance(item, str | Path) for item in items):
        filenames = [str(item) for item in items]
        return EvaluationDataset.from_corpus(filenames, encoding, columns), filenames
    return EvaluationDataset.from_pairs(items, encoding), []


def _generate_outputs(
    systems: dict[str, _LoadedSystem],
    dataset: EvaluationDataset,
    target_language: Language | None,
    reference_paths: list[Path],
    lowercase: bool | None,
    translate_options: dict[str, Any],
) -> dict[str, SystemOutput]:
    """Resolve the defaults of `target_language` and `lowercase`, and translate `dataset` with each model."""
    models = [system.model_directory for system in systems.values() if not isinstance(system, list)]
    target_language = target_language or _infer_target_language(systems["system"], dataset)
    for model in models:
        if target_language not in model.config.targets:
            supported_target = Parameter("to", model.config.targets[0])
            raise UserError(t"{model.path} translates only {model.config.direction}. Use {supported_target}.")
    if lowercase is None:
        lowercase = any(model.config.text.lowercase for model in models)
    sources, references = (
        dataset.get_sources(target_language),
        dataset.load_references(target_language, reference_paths),
    )
    outputs = {}
    for role, system in systems.items():
        if isinstance(system, list):
            warn_of_language_mismatch(system, target_language, "The translations")
            translations = system
        else:
            translations = system.translate(sources, target_language, **translate_options)
        outputs[role] = SystemOutput(target_language, sources, translations, references, lowercase)
    return outputs


def _infer_target_language(system: _LoadedSystem, dataset: EvaluationDataset) -> Language:
    if len(dataset.texts) == 1:
        return next(iter(dataset.texts))
    return (
        (detect_majority_language(system) or "en")
        if isinstance(system, list)
        else system.model_directory.config.targets[0]
    )


def _measure_overlaps(
    specs: dict[str, _SystemSpec], dataset: EvaluationDataset, data_filenames: list[str]
) -> dict[str, list[Overlap]]:
    """Return each model's overlap by role, and log a warning for each that is nonzero or unknown."""
    overlaps: dict[str, list[Overlap]] = {}
    for role, spec in specs.items():
        for model in spec.open_models():
            overlap = measure_overlap(model, zip(dataset.texts["zh"], dataset.texts["en"], strict=True))
            warn_of_overlap(overlap, model, data_filenames)
            overlaps.setdefault(role, []).append(overlap)
    return overlaps


def _compute_result(
    output: SystemOutput,
    baseline: SystemOutput | None,
    dictionaries: Dictionaries | None,
    overlaps: dict[str, list[Overlap]],
    include_ter: bool,
    resample_count: int,
    worst_count: int,
) -> EvaluationResult:
    include_ter = include_ter and (baseline is None or baseline.ter is not None)
    metrics = compute_metrics(output, include_ter=include_ter, resample_count=resample_count)
    comparisons = {}
    if baseline:
        comparisons = compare_systems(output, baseline, include_ter=include_ter, resample_count=resample_count)
    return EvaluationResult(
        metrics=metrics,
        comparisons=comparisons,
        length_buckets=compute_bleu_by_length(output),
        unknown_token_rates=compute_unknown_token_rates(output, dictionaries) if dictionaries else {},
        overlaps=overlaps,
        error_reports=find_worst_sentences(output, worst_count) if worst_count else [],
        command=build_sacrebleu_command(output, metrics, resample_count, paired=baseline is not None),
        output=output,
        baseline=baseline,
    )


def _log_notices(
    result: EvaluationResult, system: _SystemSpec, baseline: _SystemSpec | None, include_ter: bool
) -> None:
    if include_ter and result.ter is None:
        logger.warning(f"TER is left out: a sentence exceeds its limit of {MAX_TER_TOKENS:,} tokens.")
    if baseline:
        logger.info(f"The verdicts are on {system.name}, against the baseline {baseline.name}.")
        if len(result.translations) < _MIN_PAIRED_TEST_SENTENCES:
            logger.warning(f"The paired test is unreliable on fewer than {_MIN_PAIRED_TEST_SENTENCES} sentences.")
    elif len(system.model_paths) > 1:
        logger.info(
            Message(t"These are the scores of one ensemble. To compare two models, pass one as {Parameter('against')}.")
        )
