import json
import shutil
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest

from keras_nmt.config import build_config
from keras_nmt.data import downloads
from keras_nmt.data.corpus import load_corpus
from keras_nmt.data.corpus_filter import hash_sentences
from keras_nmt.data.hash_set import HashSet
from keras_nmt.evaluation.overlap import measure_overlap
from keras_nmt.evaluation.training_record import RECORD_FILENAME, TrainingRecord, write_training_record
from keras_nmt.models.model_directory import ModelDirectory


def make_pairs(start, stop):
    return [(f"这是第{number}句话。", f"This is sentence {number}.") for number in range(start, stop)]


def generate_hashes(count):
    return np.random.default_rng(count).integers(2**64, size=count, dtype=np.uint64)


def write_pairs(path, pairs):
    path.write_text("".join(f"{zh}\t{en}\n" for zh, en, *_ in pairs), "utf-8")
    return path


@pytest.fixture
def model(repository_root, tmp_path):
    """A model in an empty directory, whose corpus does not exist."""
    return replace(ModelDirectory.open(repository_root / "tests/stored/version1"), path=tmp_path)


@pytest.mark.parametrize("hash_count", [0, 1, 7, 8, 9, 5000])
def test_hash_set_round_trip(hash_count):
    hashes = generate_hashes(hash_count)
    hash_set = HashSet.from_stream(BytesIO(HashSet.from_hashes(hashes).to_bytes()))
    assert hash_set.contains(hashes).all()
    assert not hash_set.contains(generate_hashes(1000)).any()


def test_sentence_hashes_are_stable():
    assert hash_sentences(["Hello, world!", "你好。"]).tolist() == [6801638793323236970, 15910808664728542293]


def test_a_record_of_three_million_sentences_is_small_and_reports_no_false_positives(model):
    training_pairs = make_pairs(0, 200)
    hashes = np.concatenate([generate_hashes(3_000_000), hash_sentences(np.ravel(training_pairs))])
    hash_set = HashSet.from_hashes(hashes)
    write_training_record(model.path, [], TrainingRecord([hash_set], is_complete=True))
    assert (model.path / RECORD_FILENAME).stat().st_size < 4 * 2**20
    unseen_pairs = make_pairs(1000, 4000)
    assert hash_set.contains(hash_sentences(np.ravel(unseen_pairs))).any()
    assert measure_overlap(model, unseen_pairs)[1:] == (0, 0, True)
    assert measure_overlap(model, unseen_pairs + training_pairs[:1])[1:] == (1, 1, True)
    one_sided_pairs = [(zh, f"Another {en}") for zh, en in training_pairs]
    assert measure_overlap(model, unseen_pairs + one_sided_pairs).pairs == pytest.approx(200, abs=8)


def test_overlap_ignores_case_punctuation_and_script(model):
    write_training_record(model.path, iter([*make_pairs(0, 50), ("……", "Hm")]))
    pairs = [
        ("這是第1句話", "THIS IS SENTENCE 1!"),
        ("别的话。", "This is sentence 2."),
        ("！", "New."),
        *make_pairs(50, 99),
    ]
    assert measure_overlap(model, pairs)[1:] == (2, 1, True)


def test_an_unknown_parent_makes_the_count_a_lower_bound(model):
    write_training_record(model.path, make_pairs(0, 5), TrainingRecord([], is_complete=False))
    assert measure_overlap(model, make_pairs(3, 9)).format_count() == "at least 2"
    assert measure_overlap(model, make_pairs(5, 9)).format_count() == "unknown"


@pytest.mark.parametrize("length", [0, 10, 30, -1])
def test_a_truncated_record_is_ignored_with_a_warning(model, caplog, length):
    write_training_record(model.path, make_pairs(0, 5))
    path = model.path / RECORD_FILENAME
    path.write_bytes(path.read_bytes()[:length])
    assert measure_overlap(model, make_pairs(0, 5)).pairs is None
    assert "is corrupt" in caplog.text


def test_the_overlap_check_downloads_nothing(model, monkeypatch):
    monkeypatch.setitem(downloads.DOWNLOADS, "unfetched", "")
    monkeypatch.setattr(downloads, "urlopen", lambda *_, **__: pytest.fail("urlopen was called"))
    model = replace(model, config=build_config(model.config.model_dump(), {"data": {"train": ["unfetched"]}}))
    assert measure_overlap(model, make_pairs(0, 5)).pairs is None


def test_overlap_is_reported_after_the_corpus_and_the_parent_are_deleted(
    unidirectional_model_directory, small_corpus, run_cli, tmp_path
):
    parent = shutil.copytree(unidirectional_model_directory, tmp_path / "parent")
    parent_pairs = load_corpus(build_config({"data": {"train": [str(small_corpus)]}}).data).train[:4]
    corpus_path, child = write_pairs(tmp_path / "new.tsv", make_pairs(0, 24)), tmp_path / "child"
    test_path = write_pairs(tmp_path / "test.tsv", parent_pairs)
    captured = run_cli(
        "train", "--init", parent, "--data", corpus_path, "--test", test_path, "--steps", 1, "--out", child
    )
    assert "was trained on a sentence of 4 of the test pairs" in captured.err
    corpus_path.unlink(), shutil.rmtree(parent)

    write_pairs(test_path, [*parent_pairs, *make_pairs(21, 30)])
    arguments = [
        "evaluate",
        "--data",
        test_path,
        "--model",
        child,
        "--against",
        unidirectional_model_directory,
        "--engine",
        "ct2",
    ]
    captured = run_cli(*arguments, "--json")
    assert json.loads(captured.out)["overlap"] == {
        "system": [{"model": str(child), "pairs": 7, "both_sides": 7, "complete": True}],
        "baseline": [{"model": str(unidirectional_model_directory), "pairs": 4, "both_sides": 4, "complete": True}],
    }
    assert f"{unidirectional_model_directory} was trained on a sentence of 4" in captured.err
    assert ["baseline", "4", "4", str(unidirectional_model_directory)] in [
        line.split() for line in run_cli(*arguments).out.splitlines()
    ]


def test_an_averaged_model_keeps_the_record(unidirectional_model_directory, run_cli, tmp_path):
    run_cli("average", "--model", unidirectional_model_directory, "--last", 1, "--out", tmp_path / "averaged")
    assert (tmp_path / "averaged" / RECORD_FILENAME).read_bytes() == (
        unidirectional_model_directory / RECORD_FILENAME
    ).read_bytes()


def test_the_shipped_model_reports_overlap_outside_the_repository(starter_pairs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = [*starter_pairs[:20], *make_pairs(100, 130)]
    assert measure_overlap(ModelDirectory.open(), pairs)[1:] == (20, 20, True)
