"""Back-translation (Sennrich et al., 2016): monolingual text as the target, and its translation as the source."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

from keras_nmt import runtime
from keras_nmt.cache import get_or_create_entry
from keras_nmt.config import Config, DataConfig
from keras_nmt.console import create_progress_bar
from keras_nmt.data.cleaning import count_length_units
from keras_nmt.data.corpus import CLEANING_SETTINGS, Corpus
from keras_nmt.data.corpus_filter import CorpusFilter
from keras_nmt.data.parallel import run_in_subprocess
from keras_nmt.data.readers.monolingual import detect_file_language, read_monolingual
from keras_nmt.data.storage import PairFile, TextPair
from keras_nmt.errors import Message, Parameter, UserError
from keras_nmt.files import compute_file_hash
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.languages import LANGUAGE_NAMES, LANGUAGES, Language, detect_language, get_opposite_language
from keras_nmt.text.sentences import split_sentences

logger = logging.getLogger(__name__)

_MAX_TIME_FRACTION = 1 / 3  # of `training.minutes`
_CHUNK_SIZE = 512  # sentences
_PAIRS_FILE = "pairs.tsv"
_BACK_TRANSLATOR = Parameter("back_translator")


def back_translate(config: Config, corpus: Corpus) -> dict[Language, PairFile]:
    """Translate the files of `config.augment.monolingual` into synthetic pairs.

    Args:
        config: Names the files and the model that translates them.
        corpus: Pairs that share a sentence with its dev or test pairs are dropped.

    Returns:
        The filtered pairs, by the language of the monolingual text.

    Raises:
        UserError: If a file is not in a target language, the model cannot translate it, or no pair remains.
    """
    paths_by_language: dict[Language, list[Path]] = {}
    for path in map(Path, config.augment.monolingual):
        paths_by_language.setdefault(detect_file_language(path, config.data.encoding), []).append(path)
    model = _open_back_translator(config)
    for language, paths in paths_by_language.items():
        _validate_language(paths[0], language, model, config)
    timeout = (config.training.minutes or math.inf) * 60 * _MAX_TIME_FRACTION / len(paths_by_language)
    synthetic_pairs = {}
    for language in LANGUAGES:  # a resumed run loads them in this order
        if language in paths_by_language:
            pairs_path = _get_or_translate(paths_by_language[language], language, model, config, timeout)
            synthetic_pairs[language] = _filter_pairs(pairs_path, language, config.data, corpus)
    return synthetic_pairs


def _open_back_translator(config: Config) -> ModelDirectory:
    if config.augment.back_translator:
        return ModelDirectory.open(config.augment.back_translator)
    parent = ModelDirectory.open(config.init)  # without `init`, the pretrained model
    return parent if parent.config.direction == "both" else ModelDirectory.open()


def _validate_language(path: Path, language: Language, model: ModelDirectory, config: Config) -> None:
    language_name, opposite_name = LANGUAGE_NAMES[language], LANGUAGE_NAMES[get_opposite_language(language)]
    if language not in config.targets:
        raise UserError(
            t"{path} is {language_name}, the source language. Give {Parameter('monolingual')} {opposite_name} text."
        )
    if get_opposite_language(language) not in model.config.targets:
        raise UserError(
            t"{model.path} cannot translate {path} into {opposite_name}. Give {_BACK_TRANSLATOR} a model that can."
        )


def _get_or_translate(
    paths: list[Path], language: Language, model: ModelDirectory, config: Config, timeout: float
) -> Path:
    def write_entry(directory: Path) -> None:
        logger.info(f"Back-translating {' and '.join(map(str, paths))} with {model.path}")
        # A subprocess leaves the devices of this process uninitialized, and releases TensorFlow's memory on exit.
        with run_in_subprocess(
            _translate_files, paths, language, model.path, config, timeout, directory / _PAIRS_FILE
        ) as future:
            for warning in future.result():
                logger.warning(warning)

    search_options = {key: value for key, value in config.augment if key.startswith("back_translation_")}
    reader_inputs = [list(map(compute_file_hash, paths)), config.data.encoding or "utf-8", config.data.max_length]
    cache_key = [reader_inputs, model.compute_content_hash(), search_options, timeout]
    # The key has no code hash, because an entry may take hours to compute and should survive an upgrade.
    return get_or_create_entry("back-translated", cache_key, [], write_entry) / _PAIRS_FILE


def _translate_files(
    paths: list[Path], language: Language, model_directory: Path, config: Config, timeout: float, output_path: Path
) -> list[Message]:
    """Write the pairs and return the warnings, since logging is not configured in the subprocess."""
    from keras_nmt.translation.translator import Translator

    deadline, augment = time.monotonic() + timeout, config.augment
    runtime.tune_process()
    translator = Translator.load(model_directory, augment.back_translation_engine)
    beam, temperature = augment.back_translation_beam, augment.back_translation_temperature
    warnings, skipped_counts = [], Counter[Path]()

    def generate_pairs() -> Iterator[TextPair]:
        sentences = _read_sentences(paths, language, config.data, skipped_counts)
        for index, chunk in enumerate(map(list, batched(sentences, _CHUNK_SIZE, strict=False))):
            line_count = index * _CHUNK_SIZE
            if index and time.monotonic() > deadline:
                warnings.append(
                    Message(t"Only the first {line_count:,} lines are used, to meet {Parameter('minutes')}.")
                )
                return
            seed = index if temperature else None
            translations = translator.translate(
                chunk, get_opposite_language(language), beam=beam, temperature=temperature, seed=seed
            )
            sources = [" ".join(translation.split()) for translation in translations]
            yield from zip(*((chunk, sources) if language == "zh" else (sources, chunk)), strict=True)
            progress.update(task_id, description=f"Back-translated {line_count + len(chunk):,} lines")

    with create_progress_bar() as progress:
        task_id = progress.add_task("Back-translating", total=None)
        PairFile.write(output_path, generate_pairs())
    reason = f"too long, or not {LANGUAGE_NAMES[language]}"
    return warnings + [
        Message(f"{path}: skipped {count:,} sentences that are {reason}.") for path, count in skipped_counts.items()
    ]


def _read_sentences(
    paths: list[Path], language: Language, config: DataConfig, skipped_counts: Counter[Path]
) -> Iterator[str]:
    """Split long lines into sentences, and skip those that the corpus filter would drop."""
    for path in paths:
        for line in read_monolingual(path, config.encoding):
            for sentence in split_sentences(line, language) if count_length_units(line) > config.max_length else [line]:
                if count_length_units(sentence) <= config.max_length and detect_language(sentence) == language:
                    yield " ".join(sentence.split())
                else:
                    skipped_counts[path] += 1


def _filter_pairs(pairs_path: Path, language: Language, config: DataConfig, corpus: Corpus) -> PairFile:
    held_out_pairs = corpus.dev + corpus.test

    def write_entry(directory: Path) -> None:
        with TemporaryDirectory(dir=directory) as temporary_name:
            temporary_directory = Path(temporary_name)
            corpus_filter = CorpusFilter(
                PairFile.open(pairs_path), config, temporary_directory / _PAIRS_FILE, temporary_directory
            )
            corpus_filter.drop_overlap(held_out_pairs)
            PairFile.write(
                directory / _PAIRS_FILE, corpus_filter.pairs.select(corpus_filter.get_indices("train")).iterate_texts()
            )
        counts = corpus_filter.count_dropped_pairs()
        report = f"Dropped: {sum(counts.values()):,}, of which {counts['held_out']:,} are in dev or test."
        (directory / "counts.txt").write_text(report, encoding="utf-8")

    filter_settings = config.model_dump(include=CLEANING_SETTINGS)
    cache_key = [compute_file_hash(pairs_path), filter_settings, [pair[:2] for pair in held_out_pairs]]
    entry = get_or_create_entry(
        "synthetic", cache_key, ["config", "files", "text", "data", "training/back_translation"], write_entry
    )
    pairs, language_name = PairFile.open(entry / _PAIRS_FILE), LANGUAGE_NAMES[language]
    report = (entry / "counts.txt").read_text("utf-8")
    logger.info(f"Back-translation adds {len(pairs):,} pairs into {language_name}. {report}")
    if not pairs:
        raise UserError(
            t"No back-translated {language_name} remains after filtering. Check the file and {_BACK_TRANSLATOR}."
        )
    return pairs
