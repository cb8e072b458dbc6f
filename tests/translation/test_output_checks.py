"""Retrying and repairing invalid model output, tested with a stub engine."""

import pytest

from keras_nmt import Translator
from keras_nmt.decoding.options import Hypothesis
from keras_nmt.evaluation.metrics import compute_corpus_scores
from keras_nmt.models.model_directory import ModelDirectory

PLACEHOLDER_0, PLACEHOLDER_1 = "\ufdd0\ufdd1"


class StubEngine:
    def __init__(self, model_directory, outputs):
        self.model, self.outputs = model_directory, outputs

    def validate_options(self, options):
        pass

    def search(self, sources, target_language, options):
        hypotheses = [Hypothesis(self.model.dictionaries[target_language].encode(text), 0.0) for text in self.outputs]
        return [hypotheses[: options.n_best] for _ in sources]


@pytest.mark.parametrize(
    ("text", "outputs", "expected"),
    [
        ("打开{a}。", ["Open it.", f"Open {PLACEHOLDER_0}."], "Open {a}."),
        ("打开{a}。", ["Open it."], "Open it {a}."),
        ("打开{a}。", [f"Open {PLACEHOLDER_0} {PLACEHOLDER_0} {PLACEHOLDER_1} now."], "Open {a} now."),
        ("我有47本书。", ["I have 74 books.", f"I have {PLACEHOLDER_0} books."], "I have 47 books."),
        ("我有3本书。", ["I have three books."], "I have three books."),
        ("茶", ["Tea tea tea", "Green tea"], "Green tea"),
        ("茶", ["Tea, tea, tea, tea."], "Tea."),
        ("Settings", ["设置设置"], "设置"),
        ("好，好，好！", ["Good, good, good!"], "Good, good, good!"),
        ("茶", ["..."], "茶"),
        ("我<b>爱</b>你。", [f"I {PLACEHOLDER_0} love {PLACEHOLDER_1} you."], "I <b>love</b> you."),
        ("我\ue000爱\ue001你。", [f"I {PLACEHOLDER_0} love {PLACEHOLDER_1} you."], "I \ue000love\ue001 you."),
        ("Yes, I do.", ["是的, 我 会."], "是的，我会。"),
    ],
)
def test_invalid_output_is_retried_or_repaired(text, outputs, expected):
    model_directory = ModelDirectory.open()
    assert Translator(model_directory, StubEngine(model_directory, outputs)).translate([text]) == [expected]


def test_identical_chinese_texts_have_bleu_100():
    scores = compute_corpus_scores(["我喜欢喝茶。"], ["我喜欢喝茶。"], "zh")
    assert scores.bleu == pytest.approx(100)
    assert "tok:zh" in scores.signature
