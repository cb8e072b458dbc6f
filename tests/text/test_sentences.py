import random

import pytest

from keras_nmt.text.sentences import split_sentences, split_to_fit


@pytest.mark.parametrize(
    "delimited_text",
    [
        "下雨了。|他说：“别走！”|我留下了。",
        '下雨了。|"别走！"|我留下了。',
        "真的吗？！ |太好了",
        "你好吗?|我很好.|谢谢!",
        "“别走！”他说。|我留下了。",
        "我看了《你好！世界》这本书。",
        "他说：“别走！”|我知道。",
        "我想……还是算了。",
        "价格是3.5元，问Dr. Li吧。",
        "？？？",
    ],
)
def test_split_sentences_finds_chinese_boundaries(delimited_text):
    assert split_sentences(delimited_text.replace("|", ""), "zh") == delimited_text.split("|")


@pytest.mark.parametrize(
    "delimited_text",
    [
        "Dr. Li paid 3.5 dollars. |He left.",
        "  Really?!  |Yes. ",
        'He said, "Go." |She stayed.',
        '"Why?" she asked. |"Why not?" Tom said.',
        "J. K. Rowling met the U.S. President at 5 p.m. on Monday.",
        "I live in the U.S. |It is big.",
        "So do I. |We agree.",
        "See No. 5, e.g. Paris. |No. |Never.",
        "Well... I think so.",
        "i like tea. |it is hot.",
        "Open \ufffc. |\ufffc is next.",
        "It rained (a lot! Really) today.",
        "",
    ],
)
def test_split_sentences_finds_english_boundaries(delimited_text):
    assert split_sentences(delimited_text.replace("|", ""), "en") == delimited_text.split("|")


def build_length_predicate(max_length):
    return lambda text: len(text) <= max_length


def test_split_to_fit_splits_at_clause_boundaries():
    sentence = "我们继续往前走，" * 300 + "终点是北京"
    pieces = split_to_fit(sentence, build_length_predicate(100))
    assert "".join(pieces) == sentence
    assert all(piece.endswith("，") and 80 <= len(piece) <= 100 for piece in pieces[:-1])


@pytest.mark.parametrize(
    ("delimited_text", "max_length"),
    [
        ("short, sweet", 12),
        ("one two, |three four", 16),
        ("aa bb cc |dd ee ff", 15),
        ("abcde|fghij", 9),
        ("a|b", 0),
    ],
)
def test_split_to_fit_prefers_boundaries_and_balances_lengths(delimited_text, max_length):
    assert split_to_fit(delimited_text.replace("|", ""), build_length_predicate(max_length)) == delimited_text.split(
        "|"
    )


def test_split_to_fit_has_linear_cost():
    argument_lengths = []
    split_to_fit("a" * 50_000, lambda text: argument_lengths.append(len(text)) or len(text) <= 100)
    assert sum(argument_lengths) < 12 * 50_000


def test_split_parts_concatenate_to_input():
    rng = random.Random(0)
    parts = [*'。！？.!?…，,"”“（）()《》 好aA1', "Dr", "He", "  "]
    for _ in range(2000):
        line = "".join(rng.choices(parts, k=rng.randrange(1, 30)))
        max_length = rng.randrange(1, 12)
        pieces = split_to_fit(line, build_length_predicate(max_length))
        assert all(len(piece) <= max_length for piece in pieces)
        for result in (pieces, split_sentences(line, "zh"), split_sentences(line, "en")):
            assert "".join(result) == line and all(result)
