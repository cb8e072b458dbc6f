import json
import os
import re
import subprocess
import sys

import pytest

from keras_nmt.config import Config, build_config, read_settings
from keras_nmt.config.presets import PRESETS
from tools.config_reference import PAGE, format_reference

MAIN_WITHOUT_TENSORFLOW_SCRIPT = (
    "import sys; sys.modules['tensorflow'] = None; from keras_nmt.cli.main import main; main()"
)


def test_translate_script_prints_only_the_translation_in_any_locale(run_python, repository_root, tmp_path):
    environment = {"PYTHONIOENCODING": "ascii", "PYTHONPATH": ""}
    result = run_python(repository_root / "translate.py", "你好", "water", cwd=tmp_path, env=environment)
    assert (result.stdout, result.stderr) == ("Hello\n水\n", "")


@pytest.mark.parametrize("command", ["train", "translate", "prepare", "evaluate", "export"])
def test_help_does_not_import_tensorflow(run_python, command):
    assert "usage:" in run_python("-c", MAIN_WITHOUT_TENSORFLOW_SCRIPT, command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--minutes", "soon"], "--minutes"),
        (["train", "--minutes", "-1"], "training.minutes"),
        (["train", "--data", "missing.tsv"], "missing.tsv does not exist"),
        (["train", "--preset", "huge"], "Unknown preset"),
        (["train", "--resume"], "no run to resume"),
        (["translate", "--model", "nowhere", "你好"], "not a model directory"),
        (["translate", "--to", "fr", "你好"], "Unknown language"),
        (["translate", "--beam", "0", "你好"], "beam"),
        (["translate", "--precision", "int8", "你好"], "--engine ct2"),
        (["translate", "-i", "missing.txt"], "missing.txt: No such file"),
        (["export", "--format", "h5", "--out", "model.bin"], "model.h5"),
    ],
)
def test_user_error_prints_one_line_without_importing_tensorflow(run_python, tmp_path, arguments, message):
    result = run_python("-c", MAIN_WITHOUT_TENSORFLOW_SCRIPT, *arguments, check=False, cwd=tmp_path)
    assert result.returncode
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_converted_ct2_model_translates_each_piped_line_without_tensorflow(run_cli, repository_root):
    expected = run_cli("translate", "--engine", "ct2", "我很忙。", "", "你好").out
    command = [sys.executable, "-c", MAIN_WITHOUT_TENSORFLOW_SCRIPT, "translate", "--engine", "ct2"]
    with subprocess.Popen(
        command, cwd=repository_root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        output_lines = []
        for line in ("我很忙。", "", "你好"):
            print(line, file=process.stdin, flush=True)
            output_lines.append(process.stdout.readline())
    assert ("".join(output_lines), process.returncode) == (expected, 0)


def test_missing_ct2_extra_prints_the_install_command(run_cli_expecting_error, monkeypatch, repository_root):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    assert f'pip install -e "{repository_root}[fast]"' in run_cli_expecting_error(
        "translate", "--engine", "ct2", "你好"
    )


def test_translate_is_interactive_on_a_terminal(run_cli, monkeypatch):
    input_lines = iter(["你好", "water"])

    def read_input(_):
        if (line := next(input_lines, None)) is None:
            raise EOFError
        return line

    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", read_input)
    assert run_cli("translate").out == "Hello\n水\n"


def test_translate_preserves_lines_and_line_endings(run_cli, tmp_path):
    (tmp_path / "in.txt").write_bytes("\ufeff你好\r\n\r\n  \r\n猫\u2028茶\r\n".encode())
    assert run_cli("translate", "-i", tmp_path / "in.txt", "-o", tmp_path / "out.txt").out == ""
    assert (tmp_path / "out.txt").read_bytes().decode() == "Hello\r\n\r\n  \r\nCat\u2028Tea\r\n"


def test_json_flag_prints_one_record_per_text(run_cli):
    records = [json.loads(line) for line in run_cli("translate", "--json", "你好", "water").out.splitlines()]
    assert [{key: record[key] for key in ("source", "translation", "to")} for record in records] == [
        {"source": "你好", "translation": "Hello", "to": "en"},
        {"source": "water", "translation": "水", "to": "zh"},
    ]


def test_output_never_overwrites_the_input(run_cli_expecting_error, tmp_path):
    (tmp_path / "in.txt").write_text("你好\n", "utf-8")
    os.link(tmp_path / "in.txt", tmp_path / "alias.txt")
    assert "overwrite" in run_cli_expecting_error("translate", "-i", tmp_path / "in.txt", "-o", tmp_path / "alias.txt")
    assert (tmp_path / "in.txt").read_text("utf-8") == "你好\n"


def test_failed_translation_preserves_the_existing_output(run_cli, run_cli_expecting_error, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"water\n" * 9000 + "你好\n".encode("gbk"))
    (tmp_path / "out.txt").write_text("old")
    command = ("translate", "-i", tmp_path / "in.txt", "-o", tmp_path / "out.txt")
    assert "--encoding" in run_cli_expecting_error(*command)
    assert {path.name for path in tmp_path.iterdir()} == {"in.txt", "out.txt"}
    assert (tmp_path / "out.txt").read_text() == "old"
    run_cli(*command, "--encoding", "gbk")
    assert (tmp_path / "out.txt").read_text("utf-8") == "水\n" * 9000 + "Hello\n"


def test_line_over_the_limit_is_rejected(run_cli_expecting_error, tmp_path):
    (tmp_path / "in.txt").write_text("a" * 4_000_001)
    assert "line 1: over the limit" in run_cli_expecting_error("translate", "-i", tmp_path / "in.txt")


@pytest.mark.parametrize(
    ("name", "text", "pattern"),
    [
        (
            "a.srt",
            "1\n00:00:01,000 --> 00:00:02,000\n<i>你好</i>\n",
            r"1\n00:00:01,000 --> 00:00:02,000\n<i>Hello</i>\n",
        ),
        (
            "a.md",
            "# 猫\n\n我喜欢[咖啡](a.html)。\n\n```\n你好\n```\n",
            r"# Cat\n\nI \w+ \[coffee\]\(a\.html\)\.\n\n```\n你好\n```\n",
        ),
        ("a.html", "<p>I like <b>coffee</b>.</p>", "<p>我喜欢喝?<b>咖啡</b>。</p>"),
        ("a.po", 'msgid "Open %(file)s"\nmsgstr ""\n', r'(?s).*msgstr "打开%\(file\)s。?"\n'),
    ],
)
def test_translate_preserves_document_structure(run_cli, tmp_path, name, text, pattern):
    (tmp_path / name).write_text(text, "utf-8")
    assert re.fullmatch(pattern, run_cli("translate", "-i", tmp_path / name).out)


def test_glossary_flag_applies_its_terms(run_cli, tmp_path):
    (tmp_path / "terms.tsv").write_text("Moggy\t猫\n", "utf-8")
    assert "Moggy" in run_cli("translate", "--glossary", tmp_path / "terms.tsv", "我喜欢猫。").out


def test_evaluate_uses_the_tokenizer_of_the_target_language(run_cli, small_corpus):
    scores = json.loads(run_cli("evaluate", "--data", small_corpus, "--to", "zh", "--json").out)
    assert min(scores["bleu"], scores["chrf"]) > 40
    assert "tok:zh" in scores["signature"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: {widht: 8}", "Unknown setting 'model.widht'"),
        ("model: {width: 10, heads: 4}", "multiple of heads"),
        ("model: {dropout: 1.5}", "model.dropout"),
        ("model: [", "not valid YAML"),
        ("- 1", "key: value"),
    ],
)
def test_invalid_config_error_names_the_key(run_cli_expecting_error, tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    assert message in run_cli_expecting_error("train", "--config", tmp_path / "config.yaml", "--out", tmp_path / "run")


def test_every_preset_and_committed_config_is_valid(repository_root):
    config_paths = [*repository_root.glob("configs/*.yaml"), *repository_root.glob("benchmarks/*.yaml")]
    for overrides in [*PRESETS.values(), *map(read_settings, config_paths)]:
        assert "settings" in overrides or isinstance(build_config(overrides), Config)  # tests/experiments checks grids


def test_configuration_reference_is_up_to_date():
    assert PAGE.read_text("utf-8") == format_reference(), "Run: python tools/config_reference.py"


def test_current_directory_is_rejected_as_out(run_cli_expecting_error, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "current directory" in run_cli_expecting_error("prepare", "--out", ".")
