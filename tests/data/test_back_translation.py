import signal
from dataclasses import replace

import h5py
import numpy as np
import pytest

from keras_nmt.config import DataConfig
from keras_nmt.data.augmentation.augmenter import Augmenter
from keras_nmt.data.corpus import load_corpus
from keras_nmt.data.storage import PairFile
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.training import back_translation

BACK_TRANSLATED_FILE = "state/augmentation/back-translated.zh-en.tsv"


def test_augmented_run_trains_on_monolingual_text_and_resumes_exactly(
    run_cli, fast_train_arguments, small_corpus, tmp_path, monkeypatch
):
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "cache"))
    corpus = load_corpus(DataConfig(train=[str(small_corpus)]))
    lines = [
        "The zebra is in the zoo.",
        "",
        corpus.dev[0].en.upper(),
        corpus.test[0].en,
        "不是英文",
        "I like jazz. " * 60,
    ]
    text_path = tmp_path / "english.txt"
    text_path.write_text("\ufeff" + "\r\n".join(lines), "utf-8")
    command = (*fast_train_arguments, "--steps", 1000, "--monolingual", text_path, "--deletion", 0.1, "--synonyms", 0.3)

    def train_until(last_step, *arguments):
        """Stop with SIGINT, which also skips the evaluation. Returns the number of steps run."""
        was_modified = []

        def record_augmentation(self, batches, step, augment=Augmenter.__call__):
            if step + 1 == last_step:
                signal.raise_signal(signal.SIGINT)
            augmented_batches = augment(self, batches, step)
            was_modified.append((augmented_batches[0].source != batches[0].source).any())
            return augmented_batches

        with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
            patch.setattr(Augmenter, "__call__", record_augmentation)
            run_cli(*arguments)
        assert all(was_modified)
        return len(was_modified)

    assert train_until(20, *command, "--out", tmp_path / "uninterrupted") == 20
    pairs = list(PairFile.open(tmp_path / "uninterrupted" / BACK_TRANSLATED_FILE).iterate_texts())
    assert [english for _, english in pairs] == ["The zebra is in the zoo.", "I like jazz."]
    assert "动物园" in pairs[0][0] and "喜欢" in pairs[1][0]
    assert "z" in ModelDirectory.open(tmp_path / "uninterrupted").dictionaries.en.vocabulary

    monkeypatch.delattr(back_translation, "run_in_subprocess")  # from here on, nothing may be translated again
    assert train_until(10, *command, "--out", tmp_path / "resumed") == 10
    text_path.unlink()
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "emptied"))
    assert train_until(20, "train", "--resume", "--out", tmp_path / "resumed") == 10
    expected_weights, resumed_weights = (
        read_weights(tmp_path / name / "last.weights.h5") for name in ("uninterrupted", "resumed")
    )
    assert expected_weights and all(
        np.array_equal(first, second) for first, second in zip(expected_weights, resumed_weights, strict=True)
    )


def read_weights(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return [file[name][()] for name in names if isinstance(file[name], h5py.Dataset)]


def test_synthetic_source_that_occurs_in_dev_or_test_is_dropped(small_corpus, tmp_path):
    config = DataConfig(train=[str(small_corpus)])
    corpus = load_corpus(config)
    synthetic_pairs = PairFile.write(
        tmp_path / "synthetic.tsv", [(corpus.dev[0].zh, "It is some other sentence."), ("斑马", "Zebra")]
    )
    assert list(back_translation._filter_pairs(synthetic_pairs.path, "en", config, corpus).iterate_texts()) == [
        ("斑马", "Zebra")
    ]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("今天下雨。\n", "Give --monolingual English"),
        ("茶\tTea\n", "Give pairs to --data"),
        ("\n12\n", "no Chinese or"),
    ],
)
def test_invalid_monolingual_text_is_rejected(
    run_cli_expecting_error, fast_train_arguments, tmp_path, text, expected_message
):
    (tmp_path / "text.txt").write_text(text, "utf-8")
    assert expected_message in run_cli_expecting_error(
        *fast_train_arguments, "--monolingual", tmp_path / "text.txt", "--out", tmp_path / "run"
    )
    assert not (tmp_path / "run").exists()


def test_back_translator_of_the_wrong_direction_is_rejected(run_cli_expecting_error, fast_train_arguments, tmp_path):
    pretrained_model = ModelDirectory.open()
    one_way_model = replace(
        pretrained_model,
        path=tmp_path / "one-way",
        config=pretrained_model.config.model_copy(update={"direction": "zh-en"}),
    )
    one_way_model.create()
    (tmp_path / "text.txt").write_text("It rains.\n", "utf-8")
    command = (*fast_train_arguments, "--back-translator", one_way_model.path, "--out", tmp_path / "run")
    assert "add --monolingual" in run_cli_expecting_error(*command)
    assert "into Chinese" in run_cli_expecting_error(*command, "--monolingual", tmp_path / "text.txt")
