"""The Python API. test_evaluate_command.py covers the arguments that it shares with the command."""

import json
import re

import pytest

from keras_nmt import UserError, evaluate
from keras_nmt.evaluation.tables import format_table

PAIRS = [("我喜欢喝绿茶。", "I like drinking green tea."), ("我们明天去学校。", "We will go to school tomorrow.")]
REFERENCES = [en for _, en in PAIRS]


def test_in_memory_pairs_score_like_a_file_and_like_the_command(run_cli, tmp_path):
    path = tmp_path / "test.tsv"
    path.write_text("".join(f"{zh}\t{en}\n" for zh, en in PAIRS), "utf-8")
    result = evaluate(None, data=iter(PAIRS), to="zh", engine="ct2", beam=2)
    expected = json.loads(
        run_cli("evaluate", "--data", path, "--to", "zh", "--engine", "ct2", "--beam", 2, "--json").out
    )
    assert (result.bleu, result.chrf, result.ter) == (expected["bleu"], expected["chrf"], expected["ter"])
    assert result.to_dict() == evaluate(data=path, to="zh", engine="ct2", beam=2).to_dict() == expected
    assert result.chrf > 20


def test_in_memory_translations_are_compared_and_saved_without_printing(tmp_path, capsys):
    baseline = ["I like tea.", "We go to school."]
    output_directory = tmp_path / "scores"
    result = evaluate(
        data=PAIRS, translations=REFERENCES, against_translations=baseline, ter=False, out=str(output_directory)
    )
    assert (result.bleu, result.chrf, result.ter) == (pytest.approx(100), 100, None)
    assert result.translations == REFERENCES
    assert result.comparisons["chrf"].difference > 0
    assert (output_directory / "baseline.txt").read_text("utf-8").splitlines() == baseline
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": []}, "`data` holds no sentence pairs"),
        ({"data": [*PAIRS, "test.tsv"]}, "received 'test.tsv' at index 2"),
        ({"data": [("你好。", None)]}, "(zh, en) pairs of strings"),
        ({"data": [(en, zh) for zh, en in PAIRS]}, "(en, zh) order"),
        ({"data": PAIRS, "translations": REFERENCES[:1]}, "has 1 lines but `data` has 2"),
        ({"data": PAIRS, "translations": [1, 2]}, "must be a string"),
        ({"data": PAIRS, "against": "model", "against_translations": REFERENCES}, "not both"),
        ({"data": PAIRS, "resamples": 5}, "`resamples` must be"),
        ({"data": PAIRS, "to": "zh-Hant"}, "`to='zh'`"),
        ({}, "with `data`, or a `model`"),
    ],
)
def test_invalid_arguments_raise_user_error_without_flags(arguments, message):
    with pytest.raises(UserError, match=re.escape(message)) as raised:
        evaluate(**arguments)
    assert "--" not in str(raised.value)


def test_format_table_aligns_wide_characters_and_preserves_numbers():
    rows = [("模型", "1.50", ""), ("model", "+10.0", "best")]
    assert format_table(rows, numeric_columns=[1]) == "模型    1.50\nmodel  +10.0  best"
