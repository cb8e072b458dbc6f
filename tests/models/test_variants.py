"""End-to-end tests of the non-default architectures and of ensembles."""

import json
import math
import random
import shutil
from dataclasses import replace

import keras
import pytest

from keras_nmt import Translator, UserError
from keras_nmt.cli.main import main
from keras_nmt.config import build_config
from keras_nmt.engines.graph_session import pad_feed_forward_dim
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY, ModelDirectory

VERBS = {"喜欢": "like", "看见": "see", "需要": "need"}
PRONOUNS = {"我": "I", "我们": "We", "他们": "They"}
COPY_MODEL_CONFIG = """
text: {subwords: false, min_frequency: 5}
model: {width: 48, copy_words: true, dropout: 0.0}
data: {placeholder_share: 0.0, held_out: 20}
training: {batch_tokens: 300, validations: 1, consistency: 0.0, warmup_steps: 10, learning_rate: 0.01,
  precision: float32, scheduled_sampling: 0.2}
"""


@pytest.fixture(scope="module")
def copying_gru(tmp_path_factory):
    """A GRU trained on sentences that each contain a word that occurs nowhere else."""
    directory, generator = tmp_path_factory.mktemp("gru"), random.Random(0)
    with (directory / "pairs.tsv").open("w", encoding="utf-8") as corpus_file:
        for _ in range(600):
            pronoun, verb = generator.choice(list(PRONOUNS)), generator.choice(list(VERBS))
            word = "".join(generator.choices("deiknstwy", k=7))
            corpus_file.write(f"{pronoun}{verb}{word}。\t{PRONOUNS[pronoun]} {VERBS[verb]} {word}.\n")
    (directory / "config.yaml").write_text(COPY_MODEL_CONFIG, "utf-8")
    path_arguments = [
        "--data",
        directory / "pairs.tsv",
        "--config",
        directory / "config.yaml",
        "--out",
        directory / "model",
    ]
    main(["train", "--preset", "gru", "--direction", "en-zh", "--steps", "80", *map(str, path_arguments)])
    return directory / "model"


def test_gru_learns_to_copy_out_of_vocabulary_word(copying_gru):
    translator = Translator.load(copying_gru)
    assert translator.model_directory.dictionaries.en.encode("sendwy") == [
        translator.model_directory.dictionaries.special.unknown
    ]
    assert translator.translate(["They need sendwy.", "I see tykid."]) == ["他们需要sendwy。", "我看见tykid。"]
    assert Translator.load(copying_gru, precision="bfloat16").translate(["I see tykid."]) == ["我看见tykid。"]
    [attention] = translator.compute_attention(["They need sendwy."])
    assert attention.source == ["▁they", "▁need", "<unk>", ".", "</s>"]
    assert attention.weights.shape == (1, 1, len(attention.target), 5)


def test_ct2_rejects_recurrent_model(copying_gru, run_cli_expecting_error, tmp_path):
    assert "no recurrent decoder" in run_cli_expecting_error(
        "translate", "Hi", "--model", copying_gru, "--engine", "ct2"
    )
    assert "no recurrent decoder" in run_cli_expecting_error(
        "export", "--model", copying_gru, "--format", "ct2", "--out", tmp_path / "x"
    )


def create_untrained_model(template_path, output_directory, **model_overrides):
    """Write a model with the dictionaries of `template_path`, and random weights."""
    template = ModelDirectory.open(template_path)
    config = build_config({"direction": template.config.direction, "model": model_overrides})
    model = replace(template, path=output_directory, config=config)
    model.create()
    keras.utils.set_random_seed(0)
    network = model.build_network()
    for weight in network.weights:
        weight.assign(keras.random.normal(weight.shape, mean=float(weight.name == "gamma"), stddev=0.2))
    model.save_weights(network, "best")
    return output_directory


@pytest.mark.parametrize("variant", [{"positions": "relative", "activation": "gelu"}, {"pre_norm": False}])
def test_ct2_scores_equal_keras_scores_for_transformer_variants(unidirectional_model_directory, tmp_path, variant):
    dimensions = {"width": 16, "heads": 2, "feed_forward": 16, "encoder_layers": 2, "decoder_layers": 2}
    model_path = create_untrained_model(unidirectional_model_directory, tmp_path / "model", **dimensions, **variant)
    pair = ["我今天不想去学校" * 2], ["I do not want to go to school today " * 5]
    keras_score, ct2_score = (
        Translator.load(model_path, engine, "float32").score(*pair, "en")[0].score for engine in ("keras", "ct2")
    )
    assert keras_score == pytest.approx(ct2_score, abs=1e-3)


@pytest.mark.parametrize("variant", [{"activation": "swish", "bias": True}, {"activation": "gelu", "pre_norm": False}])
def test_feed_forward_padding_preserves_scores(unidirectional_model_directory, tmp_path, variant):
    dimensions = {"width": 16, "heads": 2, "feed_forward": 512, "encoder_layers": 1, "decoder_layers": 1}
    model_path = create_untrained_model(unidirectional_model_directory, tmp_path / "model", **dimensions, **variant)
    assert pad_feed_forward_dim(ModelDirectory.open(model_path)).config.model.feed_forward > 512
    pairs = ["我今天不想去学校", "你好"], ["I do not want to go to school today", "Hello"]
    keras_score, ct2_score = (
        [pair.score for pair in Translator.load(model_path, engine, "float32").score(*pairs, "en")]
        for engine in ("keras", "ct2")
    )
    assert keras_score == pytest.approx(ct2_score, abs=1e-3)


def test_ensemble_of_two_architectures_searches_and_scores(unidirectional_model_directory, tmp_path, run_cli):
    gru_path = create_untrained_model(
        unidirectional_model_directory,
        tmp_path / "gru",
        architecture="recurrent",
        width=16,
        encoder_layers=1,
        cell="lstm",
    )
    checkpoint = unidirectional_model_directory / "last.weights.h5"
    result = json.loads(run_cli("translate", "你好。", "--json", "--model", checkpoint, "--model", gru_path).out)
    assert result["translation"]

    pair = ["你好。"], [""]  # only the end token, so the score is the log of one probability
    ensemble_probability, *member_probabilities = (
        math.exp(Translator.load(path).score(*pair, "en")[0].score)
        for path in ([checkpoint, gru_path], checkpoint, gru_path)
    )
    assert ensemble_probability == pytest.approx(sum(member_probabilities) / 2, rel=1e-3)


def test_ensemble_rejects_different_vocabularies(unidirectional_model_directory):
    with pytest.raises(UserError, match=r"different vocabularies.*dicts=") as raised:
        Translator.load([unidirectional_model_directory, PRETRAINED_DIRECTORY])
    assert raised.value.parameters == ["dicts"]


def test_open_accepts_checkpoint_file(unidirectional_model_directory, tmp_path):
    model_copy = shutil.copytree(
        unidirectional_model_directory, tmp_path / "copy", ignore=shutil.ignore_patterns("checkpoints")
    )
    (model_copy / "checkpoints").mkdir()
    checkpoint_path = shutil.copy(model_copy / "last.weights.h5", model_copy / "checkpoints/early.weights.h5")
    assert ModelDirectory.open(checkpoint_path).find_trained_weights() == checkpoint_path
    model = ModelDirectory.open(checkpoint_path)
    checkpoint_path.unlink()
    with pytest.raises(FileNotFoundError):
        model.find_trained_weights()
