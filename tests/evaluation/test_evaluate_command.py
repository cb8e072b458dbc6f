import json
import shutil

import pytest

from keras_nmt import Translator
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY

CHINESE = ["我喜欢喝绿茶。", "他每天早上七点起床。", "我们明天去学校。"]
ENGLISH = ["I like drinking green tea.", "He gets up at seven every morning.", "We will go to school tomorrow."]
FAST_ARGUMENTS = ["--engine", "ct2", "--resamples", 100]


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_lines(name, lines, encoding="utf-8", ending="\n"):
        (tmp_path / name).write_bytes("".join(line + ending for line in lines).encode(encoding))
        return name

    write_lines("test.tsv", map("\t".join, zip(CHINESE, ENGLISH, strict=True)))
    write_lines("correct.txt", ENGLISH)
    return write_lines


@pytest.fixture
def run_evaluate(run_cli, write_file):
    return lambda *arguments: json.loads(run_cli("evaluate", "--json", *FAST_ARGUMENTS, *arguments).out)


def test_model_and_its_saved_translations_have_equal_scores(run_evaluate, tmp_path):
    model_scores = run_evaluate("--data", "test.tsv", "--out", "saved", "--beam", 2)
    assert (model_scores["to"], model_scores["sentences"], model_scores["unknown"]["source"]["rate"]) == ("en", 3, 0)
    assert model_scores["bleu"] > 20
    assert model_scores["signature"].startswith("nrefs:1|case:mixed|eff:no|tok:13a|")
    assert (tmp_path / "saved/command.txt").read_text("utf-8").strip() == model_scores["command"]
    assert run_evaluate("--data", "test.tsv", "--translations", "saved/translations.txt") == model_scores | {
        "unknown": {},
        "overlap": {},
    }
    reference_only_scores = run_evaluate(
        "--references", "saved/reference.txt", "--translations", "saved/translations.txt"
    )
    assert reference_only_scores == model_scores | {"unknown": {}, "overlap": {}, "by_length": []}


def test_translations_are_scored_without_tensorflow(run_python, write_file):
    code = "import sys; from keras_nmt.cli.main import main; main(); print({'tensorflow', 'keras'} & set(sys.modules))"
    captured = run_python("-c", code, "evaluate", "--data", "test.tsv", "--translations", "correct.txt").stdout
    assert "BLEU  100.0  ± 0.0  nrefs:1" in captured
    assert captured.endswith("set()\n")


def test_paired_test_accepts_a_model_or_a_file_as_baseline(run_evaluate, run_cli):
    comparisons = run_evaluate("--data", "test.tsv", "--against", PRETRAINED_DIRECTORY)["against"]
    assert {(comparison["difference"], comparison["p_value"]) for comparison in comparisons.values()} == {(0, 1)}
    scores = run_evaluate("--data", "test.tsv", "--against-translations", "correct.txt")
    assert scores["against"]["chrf"]["difference"] == pytest.approx(scores["chrf"] - 100)
    assert "--paired-bs" in scores["command"]
    captured = run_cli(
        "evaluate", "--data", "test.tsv", "--against-translations", "correct.txt", "--worst", 1, *FAST_ARGUMENTS
    ).out
    for heading in ("Paired test", "Source characters", "Unknown tokens: source 0.00%", "sorted automatically"):
        assert heading in captured


def test_ensemble_uses_the_decoding_options(run_cli, write_file, tmp_path):
    model_copy = shutil.copytree(PRETRAINED_DIRECTORY, tmp_path / "copy")
    ensemble = ["--model", PRETRAINED_DIRECTORY, "--model", model_copy, "--engine", "keras"]
    captured = run_cli("evaluate", "--data", "test.tsv", *ensemble, "--beam", 1, "--min-length", 20, "--out", "long")
    assert "pass one as --against" in captured.err
    translator, saved_text = (
        Translator.load([PRETRAINED_DIRECTORY, model_copy]),
        (tmp_path / "long/translations.txt").read_text("utf-8"),
    )
    assert saved_text.splitlines() == translator.translate(CHINESE, beam=1, min_length=20)
    assert saved_text.splitlines() != translator.translate(CHINESE, beam=1)


def test_additional_reference_is_scored(run_evaluate, write_file):
    write_file("system.txt", ["Green tea is what I love.", *ENGLISH[1:]])
    write_file("second.txt", ["Green tea is what I love.", "", "Tomorrow is a school day."])
    arguments = ["--data", "test.tsv", "--translations", "system.txt"]
    multi_reference_scores = run_evaluate(*arguments, "--references", "second.txt")
    assert run_evaluate(*arguments)["bleu"] < 90
    assert (multi_reference_scores["bleu"], multi_reference_scores["ter"], multi_reference_scores["signature"][:7]) == (
        pytest.approx(100),
        0,
        "nrefs:2",
    )


def test_lowercase_flag_makes_metrics_case_insensitive(run_evaluate, write_file):
    arguments = ["--data", "test.tsv", "--translations", write_file("uppercase.txt", map(str.upper, ENGLISH))]
    assert run_evaluate(*arguments)["chrf"] < 20
    uncased_scores = run_evaluate(*arguments, "--lowercase")
    assert (uncased_scores["bleu"], uncased_scores["chrf"]) == pytest.approx((100, 100))
    assert "case:lc" in uncased_scores["signature"]


def test_lowercase_model_is_scored_case_insensitively_by_default(run_evaluate, tmp_path):
    config_path = shutil.copytree(PRETRAINED_DIRECTORY, tmp_path / "lower") / "config.yaml"
    config_path.write_text(config_path.read_text("utf-8").replace("  lowercase: false\n", ""), "utf-8")
    config_path.write_text(config_path.read_text("utf-8").replace("\ntext:\n", "\ntext:\n  lowercase: true\n"), "utf-8")
    arguments = ["--data", "test.tsv", "--model", "lower"]
    assert "case:lc" in run_evaluate(*arguments)["signature"]
    assert "case:mixed" in run_evaluate(*arguments, "--no-lowercase")["signature"]


@pytest.mark.parametrize(
    ("encoding", "ending", "trailing_lines"), [("utf-8-sig", "\r\n", []), ("utf-8", "\n", ["", " "])]
)
def test_bom_crlf_and_trailing_blank_lines_are_accepted(run_evaluate, write_file, encoding, ending, trailing_lines):
    scores = run_evaluate(
        "--data", "test.tsv", "--translations", write_file("zh.txt", CHINESE + trailing_lines, encoding, ending)
    )
    assert (scores["to"], scores["bleu"]) == ("zh", pytest.approx(100))


@pytest.mark.parametrize("lines", [[ENGLISH[0], "Anything.", *ENGLISH[1:]], ENGLISH])
def test_pair_with_a_blank_side_preserves_line_alignment(run_evaluate, write_file, lines):
    data = (
        write_file("a.zh", [CHINESE[0], "没有译文。", *CHINESE[1:]]),
        write_file("a.en", [ENGLISH[0], "", *ENGLISH[1:]]),
    )
    scores = run_evaluate("--data", *data, "--translations", write_file("system.txt", lines))
    assert (scores["sentences"], scores["ter"]) == (3, 0)


def test_sentence_table_escapes_spreadsheet_formulas(run_evaluate, write_file, tmp_path):
    run_evaluate(
        "--data", "test.tsv", "--translations", write_file("system.txt", ["=1+1\t@x", *ENGLISH[1:]]), "--out", "saved"
    )
    assert (tmp_path / "saved/sentences.tsv").read_text("utf-8").splitlines()[1].split("\t")[3] == "'=1+1 @x"


def test_warnings_are_printed_on_stderr(run_cli, write_file):
    arguments = ["evaluate", "--data", "test.tsv", "--translations"]
    assert "look English, but are scored as Chinese" in run_cli(*arguments, "correct.txt", "--to", "zh").err
    stderr = run_cli(*arguments, "correct.txt", "--against-translations", write_file("old.txt", ENGLISH)).err
    assert "unreliable on fewer" in stderr
    assert "on correct.txt, against the baseline old.txt" in stderr
    captured = run_cli(*arguments, write_file("long.txt", ["word " * 1001, *ENGLISH[1:]]), "--json")
    assert "TER is left out" in captured.err
    assert "ter" not in json.loads(captured.out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--translations correct.txt", "pairs with --data."),
        ("--to en", "--data, or a --model"),
        ("--data test.tsv --translations short.txt", "short.txt has 2 lines but test.tsv has 3"),
        ("--data test.tsv --references short.txt --engine ct2", "short.txt has 2 lines"),
        ("--data test.tsv --translations cr.txt", "CR alone"),
        ("--data test.tsv --translations gbk.txt", "--encoding"),
        ("--data test.tsv --translations absent.txt", "absent.txt"),
        ("--references empty.txt --translations correct.txt", "empty.txt holds no sentences"),
        ("--data test.tsv --translations correct.txt --model x", "--against-translations"),
        ("--data test.tsv --translations correct.txt --beam 2", "decoding options"),
        ("--data test.tsv --against-translations correct.txt --resamples 0", "--resamples"),
        ("--data test.tsv --against correct.txt", "--against-translations"),
        ("--data test.tsv --against-translations .", "is a directory"),
        ("--data my pairs.tsv", 'needs quotes: "my pairs.tsv"'),
        ("--data test.tsv --worst -1", "--worst"),
        ("--data test.tsv --to zh-Hant", "--to zh"),
        ("--data test.tsv --out .", "already exists"),
    ],
)
def test_invalid_arguments_are_rejected(run_cli_expecting_error, write_file, arguments, message):
    write_file("short.txt", ENGLISH[:2]), write_file("gbk.txt", CHINESE, "gbk"), write_file("empty.txt", [])
    write_file("cr.txt", ENGLISH, ending="\r"), write_file("my pairs.tsv", [])
    assert message in run_cli_expecting_error("evaluate", *arguments.split())
