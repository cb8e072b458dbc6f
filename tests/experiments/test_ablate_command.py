import json
import shutil
import sys
from types import SimpleNamespace

import pytest

from keras_nmt.cli.main import main
from keras_nmt.config import DataConfig
from keras_nmt.data.corpus import load_corpus
from keras_nmt.errors import UserError
from keras_nmt.evaluation.ablation_table import read_ablation
from keras_nmt.experiments import runs, scoring
from tests.leaks import find_leaks

GRID = """
settings:
  direction: zh-en
  model: {width: 32, heads: 2, feed_forward: 64, encoder_layers: 1, decoder_layers: 1}
  training: {steps: 3, batch_tokens: 200, validations: 1}
variants:
  =plain: {}
grid:
  beam: [1, 2]
"""


@pytest.fixture(scope="module")
def completed_ablation(tmp_path_factory, small_corpus, repository_root):
    """The output directory of an ablation with one real training subprocess."""
    directory = tmp_path_factory.mktemp("ablation")
    (directory / "grid.yaml").write_text(GRID, "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(repository_root))
        main(["ablate", str(directory / "grid.yaml"), "--data", str(small_corpus), "--out", str(directory / "out")])
    return directory / "out"


@pytest.fixture
def rerun(completed_ablation, tmp_path, small_corpus, monkeypatch):
    """A copy of that ablation. Training commands are recorded but not executed, so new runs fail."""
    output_directory, commands = shutil.copytree(completed_ablation, tmp_path / "out"), []
    monkeypatch.setattr(runs, "_run_training_process", commands.append)

    def build_arguments(grid=GRID, corpus_path=small_corpus):
        (tmp_path / "grid.yaml").write_text(grid, "utf-8")
        return "ablate", tmp_path / "grid.yaml", "--data", corpus_path, "--out", output_directory

    return SimpleNamespace(
        output_directory=output_directory, training_commands=commands, build_arguments=build_arguments
    )


def test_output_omits_input_directories(completed_ablation, small_corpus):
    directory_names = [small_corpus.parent.name, completed_ablation.parent.name]
    assert find_leaks(completed_ablation, directory_names, skip_private=True) == []
    assert "small.tsv" in next(completed_ablation.glob("runs/*.yaml")).read_text("utf-8")


def test_one_run_is_scored_with_each_beam(completed_ablation):
    table = read_ablation(completed_ablation)
    assert [row.settings for row in table.rows] == [{"variant": "=plain", "beam": beam} for beam in "12"]
    (model_path,) = {row.model for row in table.rows}
    assert (table.split, table.budget, table.rows[0].steps) == ("dev", {"steps": 3}, 3)
    summary = json.loads((completed_ablation / model_path / "summary.json").read_bytes())
    assert table.rows[0].parameters == summary["parameters"]
    assert table.rows[0].sentences_per_second > 0
    header, first_row, _ = (
        line.split("\t") for line in (completed_ablation / "ablation.tsv").read_text("utf-8").splitlines()
    )
    assert header == [*table.get_header(), "model"]
    assert first_row[:3] == ["'=plain", "1", "zh-en"]
    assert read_ablation(completed_ablation / "ablation.tsv") == table


def test_rerun_neither_trains_nor_scores(run_cli, rerun, completed_ablation, monkeypatch, small_corpus, tmp_path):
    monkeypatch.delattr(scoring, "_compute_scores")
    captured = run_cli(*rerun.build_arguments(corpus_path=shutil.copy(small_corpus, tmp_path / "moved.tsv")))
    assert not rerun.training_commands
    assert read_ablation(rerun.output_directory) == read_ablation(completed_ablation)
    assert captured.out.splitlines()[2].split() == read_ablation(completed_ablation).format_cells()[1]


def test_test_split_scores_match_evaluate(run_cli, rerun, small_corpus, tmp_path):
    captured = run_cli(*rerun.build_arguments(GRID.replace("[1, 2]", "[3]")), "--on", "test", "--json")
    (row,) = json.loads(captured.out)["rows"]
    assert not rerun.training_commands
    test_path = tmp_path / "test.tsv"
    pairs = load_corpus(DataConfig(train=[str(small_corpus)])).test
    test_path.write_text("".join(f"{pair.zh}\t{pair.en}\n" for pair in pairs), "utf-8")
    model_path = rerun.output_directory / row["model"]
    scores = json.loads(run_cli("evaluate", "--model", model_path, "--data", test_path, "--beam", 3, "--json").out)
    assert (row["bleu"], row["chrf"]) == (scores["bleu"], scores["chrf"])


def test_stopped_run_is_resumed(run_cli, rerun, completed_ablation, monkeypatch):
    (summary_path,) = rerun.output_directory.glob("runs/*/summary.json")
    summary_path.unlink()
    assert " stopped " in run_cli(*rerun.build_arguments(), "--dry-run").out
    monkeypatch.setattr(runs, "_run_training_process", lambda command: main(command[3:]))
    assert "Resuming" in run_cli(*rerun.build_arguments()).err
    assert read_ablation(rerun.output_directory) == read_ablation(completed_ablation)


def test_failed_run_does_not_remove_other_rows(run_cli_expecting_error, rerun):
    grid = GRID.replace("  =plain: {}", "  wider: {model.width: 64}\n  renamed: {}")
    assert "Training failed, for the reasons above: wider." in run_cli_expecting_error(*rerun.build_arguments(grid))
    assert len(rerun.training_commands) == 1
    assert {row.settings["variant"] for row in read_ablation(rerun.output_directory).rows} == {"renamed"}


@pytest.mark.parametrize("change", ["budget", "data"])
def test_changed_experiment_does_not_reuse_stale_results(
    run_cli_expecting_error, rerun, small_corpus, tmp_path, change
):
    if change == "data":
        (tmp_path / "more.tsv").write_text(small_corpus.read_text("utf-8") + "这是新句子。\tThis is new.\n", "utf-8")
        run_cli_expecting_error(*rerun.build_arguments(corpus_path=tmp_path / "more.tsv"))
    else:
        run_cli_expecting_error(*rerun.build_arguments(), "--steps", 4)
    assert [command.count("--resume") for command in rerun.training_commands] == [0]
    assert len(list(rerun.output_directory.glob("runs/*/best.weights.h5"))) == 1
    with pytest.raises(UserError, match="is not a table"):
        read_ablation(rerun.output_directory)


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ("data.held_out: [5, 6]", "different dev pairs"),
        ("dicts: [null, absent]", "absent"),
    ],
)
def test_all_runs_are_validated_before_training(run_cli_expecting_error, rerun, completed_ablation, axis, message):
    assert message in run_cli_expecting_error(*rerun.build_arguments(f"{GRID}  {axis}\n"))
    assert not rerun.training_commands
    assert read_ablation(rerun.output_directory) == read_ablation(completed_ablation)


def test_test_split_is_required_to_score_on_it(run_cli_expecting_error, rerun, starter_pairs, tmp_path):
    (tmp_path / "dev.tsv").write_text("".join(f"{zh}\t{en}\n" for zh, en in starter_pairs[1:9]), "utf-8")
    assert "Specify a file with --test" in run_cli_expecting_error(
        *rerun.build_arguments(), "--dev", tmp_path / "dev.tsv", "--on", "test"
    )


def test_unrelated_output_directory_is_rejected(run_cli_expecting_error, rerun, tmp_path):
    assert "already exists" in run_cli_expecting_error(*rerun.build_arguments()[:-1], tmp_path)


def test_sigterm_is_forwarded_and_the_child_can_save(tmp_path):
    script = """if True:
        import os, pathlib, signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.4), pathlib.Path(sys.argv[1]).touch(), sys.exit(130)))
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(30)"""
    with pytest.raises(KeyboardInterrupt):
        runs._run_training_process([sys.executable, "-c", script, str(tmp_path / "saved")])
    assert (tmp_path / "saved").exists()
