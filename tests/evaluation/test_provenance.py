import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from keras_nmt.config import build_config
from keras_nmt.data.corpus import load_corpus
from keras_nmt.errors import UserError
from keras_nmt.evaluation.datasets import EvaluationDataset
from keras_nmt.evaluation.overlap import measure_overlap
from keras_nmt.evaluation.provenance import filter_training_files, find_training_corpus
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY, ModelDirectory


@pytest.fixture
def make_run(tmp_path, monkeypatch, small_corpus):
    """A factory of model directories with the shipped weights, as if trained in `my work`. It changes the cwd."""
    training_directory, other_directory = tmp_path / "my work", tmp_path / "elsewhere"
    training_directory.mkdir(), other_directory.mkdir()
    shutil.copy(small_corpus, training_directory / "train.tsv")

    def create_run(name="tuned", **data_settings):
        monkeypatch.chdir(training_directory)
        shipped_model = ModelDirectory.open()
        data_settings = {"train": ["train.tsv"], "dev": [], "test": []} | data_settings
        config = build_config(shipped_model.config.model_dump(), {"data": data_settings})
        corpus = load_corpus(config.data)
        model = replace(
            shipped_model, path=training_directory / "runs" / name, config=config, corpus_fingerprint=corpus.fingerprint
        )
        model.create()
        shutil.copy(shipped_model.get_weights_path(), model.get_weights_path())
        monkeypatch.chdir(other_directory)
        return model, corpus

    return create_run


def test_data_defaults_to_the_test_split_of_the_run(make_run, run_cli):
    model, corpus = make_run()
    captured = run_cli(
        "evaluate", "--model", model.path, "--against", PRETRAINED_DIRECTORY, "--engine", "ct2", "--json", "--out", "o"
    )
    assert Path("o/sources.txt").read_text("utf-8").splitlines() == [pair.zh for pair in corpus.test]
    assert json.loads(captured.out)["against"]["bleu"]["p_value"] == 1
    assert f"the {len(corpus.test)} test pairs of the run" in captured.err
    assert json.loads(captured.out)["overlap"]["system"][0]["pairs"] == 0
    assert f"{model.path} was trained on" not in captured.err


def test_from_runs_falls_back_to_the_baseline_test_split(make_run):
    model, corpus = make_run()
    dataset = EvaluationDataset.from_runs([ModelDirectory.open(), model], "utf-8")
    assert dataset.texts["en"] == [pair.en for pair in corpus.test]


def test_corpus_lookup_skips_a_file_with_another_fingerprint(make_run, starter_pairs):
    model, corpus = make_run()
    Path("train.tsv").write_text("".join(f"{zh}\t{en}\n" for zh, en in starter_pairs[:200]), "utf-8")
    assert [pair[:2] for pair in find_training_corpus(model).test] == [pair[:2] for pair in corpus.test]


def test_changed_corpus_is_rejected(make_run, run_cli_expecting_error, tmp_path):
    model, _ = make_run()
    with (tmp_path / "my work/train.tsv").open("a", encoding="utf-8") as stream:
        stream.write("这是新的一行。\tThis line is new.\n")
    assert "has moved or changed" in run_cli_expecting_error("evaluate", "--model", model.path)


def test_baseline_trained_on_the_test_split_causes_a_warning(make_run, tmp_path, run_cli):
    (tmp_path / "my work/dev.tsv").write_text("这是新的一行。\tThis line is new.\n", "utf-8")
    (split_model, corpus), (unsplit_model, _) = make_run(), make_run("all", dev=["dev.tsv"])
    captured = run_cli(
        "evaluate", "--model", split_model.path, "--against", unsplit_model.path, "--engine", "ct2", "--beam", 1
    )
    assert f"{unsplit_model.path} was trained on a sentence of {len(corpus.test)} of the test pairs" in captured.err
    with pytest.raises(UserError, match="had no test pairs"):
        EvaluationDataset.from_runs([unsplit_model], "utf-8")


def test_scoring_on_the_training_file_causes_a_warning(make_run, run_cli, small_corpus, tmp_path):
    model, corpus = make_run()
    captured = run_cli("evaluate", "--model", model.path, "--data", small_corpus, "--engine", "ct2", "--resamples", 0)
    assert f"(on both sentences of {len(corpus.train)})" in captured.err
    Path("train.tsv").write_text("你好。\tHello.\n", "utf-8")
    assert filter_training_files(model, ["train.tsv"]) == []
    Path("train.tsv").unlink(), (tmp_path / "my work/train.tsv").unlink()
    assert filter_training_files(model, ["moved/train.tsv", "test.tsv"]) == ["moved/train.tsv"]


def test_overlap_is_unknown_without_a_record_or_a_corpus(make_run, run_cli, tmp_path):
    model, _ = make_run()
    (tmp_path / "my work/train.tsv").unlink()
    Path("test.tsv").write_text("你好。\tHello.\n", "utf-8")
    captured = run_cli("evaluate", "--model", model.path, "--data", "test.tsv", "--engine", "ct2", "--json")
    expected = {"model": str(model.path), "pairs": None, "both_sides": None, "complete": False}
    assert json.loads(captured.out)["overlap"] == {"system": [expected]}
    assert f"Overlap with the training data of {model.path} is unknown" in captured.err


def test_model_without_a_record_is_checked_against_its_parent_corpus(make_run, tmp_path):
    (tmp_path / "my work/new.tsv").write_text("这是新的一行。\tThis line is new.\n", "utf-8")
    (_, corpus), (child, _) = make_run("parent"), make_run("child", train=["new.tsv"])
    for init, expected in (("runs/parent", (3, 3, True)), ("runs/child", (None, None, False))):
        model = replace(child, config=child.config.model_copy(update={"init": init}))
        assert measure_overlap(model, [pair[:2] for pair in corpus.train[:3]])[1:] == expected
