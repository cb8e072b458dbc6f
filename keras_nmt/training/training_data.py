"""Loading and encoding the training data: the corpus, a thesaurus and back-translated pairs."""

import json
import logging
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from string.templatelib import Interpolation, Template
from typing import NamedTuple, Self

import numpy as np

from keras_nmt.config import Config
from keras_nmt.data.augmentation.thesaurus import Thesaurus, read_thesaurus
from keras_nmt.data.corpus import Corpus, format_corpus_summary, load_corpus
from keras_nmt.data.preprocessing import EncodedCorpus, SyntheticPairs, encode_corpus
from keras_nmt.data.storage import PairFile
from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import create_directory_atomically
from keras_nmt.models.model_directory import STATE_DIRECTORY, ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import LANGUAGES, Language, detect_language, get_opposite_language
from keras_nmt.training.back_translation import back_translate

logger = logging.getLogger(__name__)

MIN_PAIR_COUNT = 20
_LENGTH_PERCENTILE = 99.8
_MIN_LENGTH_LIMIT = 24  # tokens; splitting shorter sentences lowers the translation quality
_AUGMENTATION_DIRECTORY = Path(STATE_DIRECTORY, "augmentation")
_LEGACY_AUGMENTATION_DIRECTORY = "augmentation"  # written by 0.2.0
_THESAURUS_FILE = "thesaurus.json"


@dataclass(frozen=True)
class AugmentationResources:
    """The inputs of data augmentation. A run stores a copy, so that it resumes with identical data."""

    thesaurus: Thesaurus | None = None
    synthetic_pairs: SyntheticPairs = field(default_factory=dict)  # back-translated pairs, by target language

    @classmethod
    def build(cls, config: Config, corpus: Corpus) -> Self:
        """Read the thesaurus and back-translate the monolingual files that `config.augment` names."""
        thesaurus = _load_thesaurus(Path(config.augment.thesaurus), config) if config.augment.thesaurus else None
        return cls(thesaurus, back_translate(config, corpus) if config.augment.monolingual else {})

    @classmethod
    def restore(cls, model_directory: Path, config: Config, corpus: Corpus, has_trained: bool) -> Self:
        """Load the copy in `model_directory`, or rebuild it if the run stopped before it saved anything.

        Raises:
            UserError: If the run `has_trained` and files of the copy are missing.
        """
        directory = model_directory / _AUGMENTATION_DIRECTORY
        if (model_directory / _LEGACY_AUGMENTATION_DIRECTORY).is_dir() and not directory.exists():
            directory.parent.mkdir(exist_ok=True)
            (model_directory / _LEGACY_AUGMENTATION_DIRECTORY).rename(directory)
        if not has_trained and not directory.exists():
            return cls.build(config, corpus)
        paths = {language: path for language in LANGUAGES if (path := directory / _get_filename(language)).exists()}
        thesaurus_path, augment = directory / _THESAURUS_FILE, config.augment
        if (augment.monolingual and not paths) or (augment.thesaurus and not thesaurus_path.exists()):
            raise UserError(
                t"{directory} lacks files that the run trained on. "
                t"Restore them, or use {Parameter('init', str(model_directory))}."
            )
        thesaurus = json.loads(thesaurus_path.read_bytes()) if augment.thesaurus else None
        return cls(thesaurus, {language: PairFile.open(path) for language, path in paths.items()})

    def save(self, model_directory: Path) -> None:
        """Store a copy in `model_directory`, unless there is one already."""
        if (self.thesaurus or self.synthetic_pairs) and not (model_directory / _AUGMENTATION_DIRECTORY).exists():
            with create_directory_atomically(model_directory / _AUGMENTATION_DIRECTORY) as directory:
                if self.thesaurus:
                    (directory / _THESAURUS_FILE).write_bytes(json.dumps(self.thesaurus, ensure_ascii=False).encode())
                for target_language, pairs in self.synthetic_pairs.items():
                    shutil.copyfile(pairs.path, directory / _get_filename(target_language))


class TrainingData(NamedTuple):
    encoded_corpus: EncodedCorpus
    max_lengths: dict[Language, int]  # in tokens; translation splits longer sentences


def load_training_corpus(config: Config) -> Corpus:
    """Load the corpus and log its size. Raises `UserError` if it has fewer than `MIN_PAIR_COUNT` training pairs."""
    corpus = load_corpus(config.data)
    logger.info(format_corpus_summary(corpus))
    if len(corpus.train) < MIN_PAIR_COUNT:
        raise UserError(
            f"The corpus is too small: {len(corpus.train)} training pairs remain, and the minimum is {MIN_PAIR_COUNT}."
        )
    return corpus


def prepare_training_data(
    config: Config,
    corpus: Corpus,
    augmentation: AugmentationResources,
    dictionaries: Dictionaries | None = None,
    parent: ModelDirectory | None = None,
) -> TrainingData:
    """Encode the training data of a new run.

    Args:
        config: The resolved config.
        corpus: The filtered corpus.
        augmentation: Supplies the back-translated pairs.
        dictionaries: Dictionaries to reuse. By default, new ones are learned.
        parent: The model to fine-tune. If given, `dictionaries` are extended with the tokens that they lack.

    Returns:
        The dictionaries and token ids, and the length limits of the new model.
    """
    encoded_corpus = encode_corpus(
        corpus, config, dictionaries, extend=parent is not None, synthetic=augmentation.synthetic_pairs
    )
    min_limits = parent.max_source_lengths if parent else dict.fromkeys(LANGUAGES, _MIN_LENGTH_LIMIT)
    max_lengths = {
        language: max(int(np.percentile(ids.lengths, _LENGTH_PERCENTILE)), min_limits[language])
        for language, ids in encoded_corpus.ids.items()
    }
    return TrainingData(encoded_corpus, max_lengths)


def _get_filename(target_language: Language) -> str:
    return f"back-translated.{get_opposite_language(target_language)}-{target_language}.tsv"


def _load_thesaurus(path: Path, config: Config) -> Thesaurus:
    try:
        thesaurus = read_thesaurus(path, config.augment.thesaurus_encoding or config.data.encoding)
    except UserError as error:
        raise UserError(Template(*map(_adapt_reader_message, error.message.parts))) from None
    source_languages = set(map(get_opposite_language, config.targets))
    if not any(synonyms and detect_language(word) in source_languages for word, synonyms in thesaurus.items()):
        raise UserError(
            f"{path} has no words in the source language of {config.direction}; only sources are augmented."
        )
    return thesaurus


def _adapt_reader_message(part: str | Parameter) -> str | Interpolation:
    """The thesaurus is opened by the corpus readers, whose errors name the parameters of a corpus."""
    if isinstance(part, str):
        return part.replace("corpus file", "thesaurus")
    return Interpolation(part._replace(name="thesaurus_encoding") if part.name == "encoding" else part)
