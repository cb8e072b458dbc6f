"""What a model directory reveals about its corpus and its machine, and that its run still finds its inputs."""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from keras_nmt import Translator
from keras_nmt.cli.main import main
from keras_nmt.config import merge_overrides
from keras_nmt.data.storage import PairFile
from keras_nmt.evaluation.provenance import find_training_corpus
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.reporting.context import find_evaluation_pairs, find_training_data
from keras_nmt.text.casing import Casing
from keras_nmt.training import training_data
from keras_nmt.training.training_setup import prepare_new_run, prepare_resumed_run
from tests.leaks import find_leaks, is_private

PAIRS = {
    "train": ("昨天我在车站见到了欧阳翊。", "I met Zorvathine at the station yesterday."),
    "dev": ("保险箱在二楼的厨房里。", "The safe is in the upstairs kitchen."),
    "test": ("合同下个月就到期了。", "The contract runs out next month."),
    "monolingual": ("奎尔马克还欠我们钱。", "We know that Quellmark still owes us money."),
}
DIRECTORY_NAMES = ["canary-user", "canary-corpora", "canary-parent", "canary-translator", "canary-dicts"]
CANARIES = [*(text for pair in PAIRS.values() for text in pair), "Zorvathine", "Quellmark", "欧阳翊", *DIRECTORY_NAMES]


@pytest.fixture(scope="module")
def project(tmp_path_factory, small_corpus, unidirectional_model_directory, repository_root):
    """A fine-tuning run with relative and absolute inputs, whose output directory is outside the project."""
    base = tmp_path_factory.mktemp("privacy")
    home, output_directory = base / "canary-user", base / "models/run"
    corpora = home / "canary-corpora"
    corpora.mkdir(parents=True)
    shutil.copytree(unidirectional_model_directory, home / "canary-parent")
    for split in ("train", "dev", "test"):
        other_pairs = small_corpus.read_text("utf-8") + "重复\t重复\n" if split == "train" else ""
        (corpora / f"{split}.tsv").write_text("\t".join(PAIRS[split]) + "\n" + other_pairs, "utf-8")
    (corpora / "english.txt").write_text(PAIRS["monolingual"][1], "utf-8")
    (corpora / "thesaurus.txt").write_text("高兴, 开心\n", "utf-8")
    (home / "settings.yaml").write_text("training: {batch_tokens: 200, validations: 1}", "utf-8")
    arguments = [
        *("train", "--config", "settings.yaml", "--steps", 2, "--init", home / "canary-parent"),
        *("--data", "canary-corpora/train.tsv", "--dev", corpora / "dev.tsv", "--test", "canary-corpora/test.tsv"),
        *("--thesaurus", "canary-corpora/thesaurus.txt", "--monolingual", corpora / "english.txt"),
        *("--back-translator", "canary-translator"),
    ]
    back_translated = {"en": PairFile.write(base / "back-translated.tsv", [PAIRS["monolingual"]])}
    with chdir(home), pytest.MonkeyPatch.context() as patch:
        patch.setattr(training_data, "back_translate", lambda config, corpus: back_translated)
        main([*map(str, arguments), "--out", str(output_directory)])
    canaries = [*CANARIES, base.parent, repository_root, sys.prefix]
    return SimpleNamespace(home=home, corpora=corpora, run=output_directory, canaries=canaries)


@pytest.fixture
def run_copy(project, tmp_path, monkeypatch):
    """A copy of the run, used from an unrelated working directory with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(project.run, tmp_path / "copies/run")


def get_test_pairs(model_directory):
    return [pair[:2] for pair in find_training_corpus(ModelDirectory.open(model_directory)).test]


def test_only_logs_and_resume_state_hold_sentences_or_directories(project):
    assert find_leaks(project.run, project.canaries, skip_private=True) == []
    private_text = {canary for _, canary in find_leaks(project.run, project.canaries)}
    assert private_text >= {*PAIRS["dev"], *PAIRS["monolingual"], "canary-parent"}


def test_model_translates_without_its_private_files(project, run_copy):
    for path in run_copy.rglob("*"):
        if path.is_file() and is_private(path.relative_to(run_copy)):
            path.unlink()
    assert Translator.load(run_copy).translate(["你好。"]) == Translator.load(project.run).translate(["你好。"])


def test_new_vocabulary_omits_names_seen_once(project, run_cli, tmp_path):
    run_cli("prepare", "--data", project.corpora / "train.tsv", "--out", tmp_path / "canary-dicts")
    assert "train.tsv" in (tmp_path / "canary-dicts/dropped.tsv").read_text("utf-8")
    assert find_leaks(tmp_path / "canary-dicts", [*DIRECTORY_NAMES, tmp_path.parent]) == []
    settings = {"data": {"train": [str(project.corpora / "train.tsv")]}, "dicts": str(tmp_path / "canary-dicts")}
    prepare_new_run(settings, tmp_path / "model", has_gpu=lambda: False).model_directory.create()
    assert find_leaks(tmp_path / "model", project.canaries) == []


def test_casing_keeps_only_words_capitalized_twice_in_mid_sentence():
    casing = Casing.from_sentences(["We met Tom and Ann.", "Ann saw Tom.", "Call Bill.", "Pay the bill."])
    assert list(casing.canonical_forms.values()) == ["Tom"]
    assert casing.toggle_initial_case(casing.toggle_initial_case("Ann saw Tom.")) == "Ann saw Tom."


def test_averaged_model_has_no_private_files_and_finds_the_test_pairs(project, run_copy, run_cli, tmp_path):
    run_cli("average", "--model", run_copy, "--last", 1, "--out", tmp_path / "mean")
    assert find_leaks(tmp_path / "mean", project.canaries) == []
    assert get_test_pairs(tmp_path / "mean") == [PAIRS["test"]]


@pytest.mark.parametrize("export_format", ["h5", "keras", "savedmodel", "ct2"])
def test_export_holds_no_sentences_or_directories(project, run_cli, tmp_path, export_format):
    run_cli("export", "--model", project.run, "--format", export_format, "--out", tmp_path / f"model.{export_format}")
    assert find_leaks(tmp_path, project.canaries) == []


def test_evaluate_and_report_find_the_corpus_from_any_working_directory(run_copy, run_cli):
    run_cli("evaluate", "--model", run_copy, "--resamples", 0, "--out", "scores")
    assert Path("scores/sources.txt").read_text("utf-8").splitlines() == [PAIRS["test"][0]]
    model = ModelDirectory.open(run_copy)
    corpus = find_training_data(model)
    assert (corpus.origin, find_evaluation_pairs(model, corpus).origin) == ("read", "test")


def test_corpus_is_found_after_the_resume_state_is_deleted(project, tmp_path):
    shutil.copytree(project.run, tmp_path / "run", ignore=shutil.ignore_patterns("state*"))
    assert get_test_pairs(tmp_path / "run") == [PAIRS["test"]]


@pytest.mark.parametrize("has_saved", [True, False])
def test_resume_finds_its_inputs_from_any_working_directory(project, run_copy, has_saved):
    for path in [] if has_saved else [*run_copy.glob("*.npz"), *run_copy.glob("*.h5")]:
        path.unlink()
    setup = prepare_resumed_run({}, run_copy)
    assert [pair[:2] for pair in setup.corpus.test] == [PAIRS["test"]]
    assert list(setup.augmentation.synthetic_pairs["en"].iterate_texts()) == [PAIRS["monolingual"]]
    assert (setup.parent and setup.parent.path) == (None if has_saved else project.home / "canary-parent")


def test_resume_accepts_the_original_paths_and_rejects_others(project, run_copy, run_cli_expecting_error, monkeypatch):
    monkeypatch.chdir(project.home)
    original = {"init": "canary-parent", "augment": {"thesaurus": "canary-corpora/thesaurus.txt"}}
    assert prepare_resumed_run(original, run_copy).augmentation.thesaurus
    assert "cannot change init" in run_cli_expecting_error(
        "train", "--resume", "--out", run_copy, "--init", project.run
    )


def test_resume_and_evaluate_work_after_the_whole_project_moves(small_corpus, tmp_path):
    (tmp_path / "old/data").mkdir(parents=True)
    shutil.copy(small_corpus, tmp_path / "old/data")
    with chdir(tmp_path / "old"):
        setup = prepare_new_run({"data": {"train": ["data/small.tsv"]}}, Path("checkpoints/run"), has_gpu=lambda: False)
        setup.model_directory.create()
        setup.input_paths.save(setup.model_directory)
    run = (tmp_path / "old").rename(tmp_path / "new") / "checkpoints/run"
    assert prepare_resumed_run({}, run).input_paths.absolute == {"data.train": [str(tmp_path / "new/data/small.tsv")]}
    assert get_test_pairs(run) == [pair[:2] for pair in setup.corpus.test]


def test_config_file_of_a_run_works_as_config_option(run_copy, run_cli):
    captured = run_cli("prepare", "--config", run_copy / "config.yaml", "--out", "prepared", "--json")
    assert json.loads(captured.out)["train"] == json.loads((run_copy / "summary.json").read_bytes())["data"]["train"]


def test_path_edited_in_config_file_overrides_the_record(run_copy, tmp_path):
    (tmp_path / "other.tsv").write_text("完全不同。\tQuite different.\n", "utf-8")
    config_file = run_copy / "config.yaml"
    config_file.write_text(config_file.read_text("utf-8").replace("- test.tsv", "- other.tsv"), "utf-8")
    assert [pair.en for pair in prepare_resumed_run({}, run_copy).corpus.test] == ["Quite different."]


def test_resume_migrates_the_layout_of_version_0_2(project, run_copy, run_cli):
    (run_copy / "state/augmentation").rename(run_copy / "augmentation")
    shutil.rmtree(run_copy / "state")
    data = {split: [str(project.corpora / f"{split}.tsv")] for split in ("train", "dev", "test")}
    config = yaml.safe_load((run_copy / "config.yaml").read_bytes())
    config = merge_overrides(config, {"format_version": 2, "data": data, "init": str(project.home / "canary-parent")})
    (run_copy / "config.yaml").write_text(yaml.safe_dump(config), "utf-8")
    summary = json.loads((run_copy / "summary.json").read_bytes())
    (run_copy / "summary.json").write_text(json.dumps(summary | {"samples": [PAIRS["test"]]}), "utf-8")
    assert get_test_pairs(run_copy) == [PAIRS["test"]]

    captured = run_cli("train", "--resume", "--out", run_copy)
    assert "Resuming from step 2" in captured.err
    assert PAIRS["test"][0] in captured.out
    assert json.loads((run_copy / "summary.json").read_bytes()) == summary
    assert find_leaks(run_copy, project.canaries, skip_private=True) == []
    assert list(prepare_resumed_run({}, run_copy).augmentation.synthetic_pairs["en"].iterate_texts()) == [
        PAIRS["monolingual"]
    ]
