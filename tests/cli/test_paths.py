import json
import os
import shutil
from pathlib import Path

import pytest

from keras_nmt.cli import evaluate, prepare, report, score, translate
from keras_nmt.cli.options import build_config_overrides


@pytest.fixture(autouse=True)
def working_directory(repository_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(repository_root / "tests/stored/version1", "m")
    Path("m/checkpoints").mkdir(exist_ok=True)
    for name in ("in.txt", "terms.tsv", "m/checkpoints/step1.weights.h5"):
        Path(name).write_text("猫\tcat\n", "utf-8")


@pytest.fixture
def parse_arguments(run_cli, monkeypatch):
    """Returns the arguments that reach a command's `run_command`, after the shared checks."""

    def parse_command(module, *arguments):
        received_args = []
        monkeypatch.setattr(module, "run_command", received_args.append)
        run_cli(module.__name__.rpartition(".")[2], *arguments)
        return received_args[0]

    return parse_command


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("alias", ["direct", "relative", "symlink", "hard link", "directory symlink"])
@pytest.mark.parametrize(
    "target",
    ["in.txt", "terms.tsv", "m/best.weights.h5", "m/config.yaml", "m/dicts/zh.pkl", "m/checkpoints/step1.weights.h5"],
)
def test_output_cannot_replace_an_input_or_a_model_file(run_cli_expecting_error, target, alias):
    Path("symlink").symlink_to(target)
    os.link(target, "hard link")
    Path("directory").symlink_to(".")
    outputs_by_alias = {"direct": target, "relative": f"m/../{target}", "directory symlink": f"directory/{target}"}
    expected = read_files()
    command = ("translate", "--model", "m", "-i", "in.txt", "--glossary", "terms.tsv")
    assert "-o would overwrite" in run_cli_expecting_error(*command, "-o", outputs_by_alias.get(alias, alias))
    assert read_files() == expected


@pytest.mark.parametrize("output", ["m/best.weights.h5", "m/dicts/en.pkl", "m/state.previous.npz"])
def test_files_of_a_model_that_is_not_an_input_are_protected(run_cli_expecting_error, output):
    assert "a file of the model" in run_cli_expecting_error("translate", "你好", "-o", output)


def test_a_checkpoint_as_model_protects_its_directory(run_cli_expecting_error):
    os.link("m/model.json", "alias")
    assert "overwrite" in run_cli_expecting_error(
        "translate", "你好", "--model", "m/checkpoints/step1.weights.h5", "-o", "alias"
    )


@pytest.mark.parametrize(
    "command",
    [
        "translate 你好 --model m --attention",
        "evaluate --model m --data terms.tsv --out",
        "export --model m --format h5 --out",
        "report --model m --out",
        "average --model m --out",
        "prepare --data terms.tsv --out",
        "train --init m --data terms.tsv --out",
        "ablate in.txt --out",
        "import m --out",
    ],
)
def test_no_command_overwrites_model_weights(run_cli_expecting_error, command):
    Path("weights.png").symlink_to("m/best.weights.h5")
    expected = read_files()
    assert "would overwrite" in run_cli_expecting_error(*command.split(), "weights.png")
    assert read_files() == expected


def test_output_cannot_replace_redirected_stdin(run_python):
    with Path("in.txt").open("rb") as stdin:
        result = run_python("-m", "keras_nmt", "translate", "-o", "in.txt", stdin=stdin, check=False)
    assert "would overwrite" in result.stderr
    assert Path("in.txt").read_text("utf-8") == "猫\tcat\n"


def test_two_outputs_cannot_share_a_path(run_cli_expecting_error):
    assert "both name" in run_cli_expecting_error("translate", "你好", "-o", "a.png", "--attention", "m/../a.png")


@pytest.mark.parametrize("output", ["new.txt", "terms.tsv", "m/translations.txt", os.devnull])
def test_other_outputs_are_accepted(parse_arguments, output):
    Path("m/translations.txt").touch()
    assert parse_arguments(translate, "--model", "m", "-i", "in.txt", "-o", output).output == Path(output)


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("translate", "-i -o --glossary --attention"),
        ("evaluate", "--translations --against-translations --glossary --out"),
        ("train", "--out --init --dicts --thesaurus --back-translator"),
        ("export", "--model --out"),
        ("report", "--model --out --ablation"),
        ("average", "--model --out"),
        ("prepare", "--out"),
        ("ablate", "--out"),
        ("import", "--out"),
    ],
)
def test_a_repeated_path_option_is_an_error(run_cli_expecting_error, command, flags):
    for flag in flags.split():
        assert "takes one path, but received a.md and b.md" in run_cli_expecting_error(
            command, flag, "a.md", flag, "b.md"
        )


def test_repeated_model_accumulates_and_repeated_beam_overrides(parse_arguments):
    args = parse_arguments(translate, *("--model", "a", "--model", "b"), *("--beam", 1, "--beam", 2))
    assert (args.model, args.beam) == ([Path("a"), Path("b")], 2)


@pytest.mark.parametrize(("module", "options"), [(evaluate, []), (score, []), (report, ["--out", "report"])])
def test_repeated_data_options_accumulate(parse_arguments, module, options):
    assert parse_arguments(module, "--data", "a", "b", "--data", "c", *options).data == ["a", "b", "c"]


def test_repeated_config_files_are_merged_in_order(parse_arguments):
    Path("a.yaml").write_text(json.dumps({"seed": 1, "model": {"width": 8, "heads": 2}}))
    Path("b.yaml").write_text(json.dumps({"model": {"width": 16}}))
    args = parse_arguments(prepare, "--config", "a.yaml", "--config", "b.yaml")
    assert build_config_overrides(args) == {"seed": 1, "model": {"width": 16, "heads": 2}}
