"""The inputs of the report's sections: the model, its training data and the evaluation pairs."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from keras_nmt.config import DataConfig, build_config
from keras_nmt.config.paths import merge_paths
from keras_nmt.data.cleaning import normalize_pair
from keras_nmt.data.corpus import Corpus, load_corpus, read_held_out
from keras_nmt.data.readers import Pair
from keras_nmt.errors import UserError
from keras_nmt.evaluation.ablation_table import AblationTable
from keras_nmt.evaluation.metrics import SystemOutput, translate_pairs
from keras_nmt.evaluation.provenance import find_training_corpus
from keras_nmt.evaluation.significance import MetricScore, compute_metrics
from keras_nmt.models.input_paths import InputPaths
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.reporting.corpus_profile import CorpusProfile
from keras_nmt.text.languages import Language
from keras_nmt.translation.translator import Translator

SAMPLE_PATH = Path(__file__).with_name("sample.tsv")  # model-written, and excluded from the shipped model's training


class TrainingData(NamedTuple):
    """What is available of a model's training corpus.

    Args:
        origin: `read` for the unchanged corpus, `changed` for its files after modification, `stored` for the profile
            in the model directory, or `missing`.
    """

    origin: Literal["read", "changed", "stored", "missing"]
    corpus: Corpus | None
    profile: CorpusProfile | None


class EvaluationPairs(NamedTuple):
    """The pairs that the report translates and scores."""

    origin: Literal["explicit", "test", "dev", "sample"]
    filenames: list[str]  # empty if the pairs were held out of the corpus
    pairs: list[Pair]


@dataclass
class ReportContext:
    """The inputs of all sections. Results that several sections use are computed once, on first access.

    Args:
        target_language: The direction whose attention, examples and errors are shown.
        output_directory: Where sections write their supplementary files.
    """

    translator: Translator
    training_data: TrainingData
    evaluation_pairs: EvaluationPairs
    target_language: Language
    beam_size: int
    ablation_table: AblationTable | None
    output_directory: Path

    @property
    def model_directory(self) -> ModelDirectory:
        return self.translator.model_directory

    @cached_property
    def network(self) -> Any:
        return self.model_directory.load_network()

    @cached_property
    def training_summary(self) -> dict[str, Any]:
        """The content of `summary.json`; empty if the run has not finished."""
        path = self.model_directory.path / "summary.json"
        return json.loads(path.read_bytes()) if path.is_file() else {}

    @cached_property
    def profile(self) -> CorpusProfile:
        """The profile of the training corpus or, if that is missing, of the evaluation pairs."""
        if self.training_data.profile:
            return self.training_data.profile
        pairs = [normalize_pair(pair) for pair in self.evaluation_pairs.pairs]
        return CorpusProfile.from_pairs(pairs, self.model_directory.dictionaries)

    @cached_property
    def outputs(self) -> dict[Language, SystemOutput]:
        """The translations of the evaluation pairs, by target language."""
        pairs, config = self.evaluation_pairs.pairs, self.model_directory.config
        outputs = {}
        for target_language in config.targets:
            translations = translate_pairs(self.translator, pairs, target_language, self.beam_size)[0]
            outputs[target_language] = SystemOutput.from_pairs(
                pairs, translations, target_language, config.text.lowercase
            )
        return outputs

    @cached_property
    def measurements(self) -> dict[Language, dict[str, MetricScore]]:
        """The scores of `outputs`, by target language and then by metric."""
        return {target_language: compute_metrics(outputs) for target_language, outputs in self.outputs.items()}


def find_training_data(model_directory: ModelDirectory) -> TrainingData:
    """Return the first available of: the unchanged corpus, the stored profile, the modified corpus files."""
    if corpus := find_training_corpus(model_directory):
        return TrainingData("read", corpus, CorpusProfile.from_corpus(corpus, model_directory))
    if stored_profile := CorpusProfile.load(model_directory):
        return TrainingData("stored", None, stored_profile)
    if model_directory.config.data.train:  # empty for an imported model, for which this would load the starter corpus
        with suppress(UserError, OSError):
            if (corpus := load_corpus(_get_recorded_data_config(model_directory))).train:
                return TrainingData("changed", corpus, CorpusProfile.from_corpus(corpus, model_directory))
    return TrainingData("missing", None, None)


def find_evaluation_pairs(model_directory: ModelDirectory, training_data: TrainingData) -> EvaluationPairs:
    """Return the first available of: the run's test split, its dev split, the built-in sample."""
    data_config = _get_recorded_data_config(model_directory)
    splits: tuple[Literal["test", "dev"], ...] = ("test", "dev")
    for split in splits:
        filenames = getattr(data_config, split)
        if training_data.origin == "read" and (pairs := getattr(training_data.corpus, split)):
            return EvaluationPairs(split, filenames, pairs)
        # A relative path may resolve to an unrelated file, unless the corpus's paths resolve too.
        if filenames and (training_data.origin == "changed" or all(Path(name).is_absolute() for name in filenames)):
            with suppress(UserError, OSError):
                pairs = read_held_out(filenames, data_config.encoding, data_config.columns, data_config.reader_version)
                return EvaluationPairs(split, filenames, pairs)
    return EvaluationPairs("sample", [], read_held_out([str(SAMPLE_PATH)]))


def _get_recorded_data_config(model_directory: ModelDirectory) -> DataConfig:
    paths = InputPaths.load(model_directory)
    return build_config(merge_paths(model_directory.config.model_dump(), paths.typed | paths.absolute)).data
