import random
from itertools import pairwise

import pytest

from keras_nmt.errors import UserError
from keras_nmt.text.glossary import Glossary
from keras_nmt.text.placeholders import Span

TERMS = [
    ("神经网络", "neural network"),
    ("network", "网络"),
    ("美国", "US"),
    ("Keras", "Keras"),
    ("C加加", "C++"),
]


def find_term_pairs(glossary, text, source_language):
    return [(text[start:end], output) for start, end, output in glossary.find_terms(text, source_language)]


@pytest.mark.parametrize(
    ("text", "source_language", "expected"),
    [
        ("神经网络和网络", "zh", [("神经网络", "neural network"), ("网络", "network")]),
        ("用keras做神經網絡", "zh", [("keras", "Keras"), ("神經網絡", "neural network")]),
        ("A Neural Network's size", "en", [("Neural Network", "神经网络")]),
        ("networking, subnetwork", "en", []),
        ("The US told us about C++.", "en", [("US", "美国"), ("C++", "C加加")]),
        ("İ network", "en", [("network", "网络")]),
    ],
)
def test_find_terms_matches_whole_terms_across_case_and_script(text, source_language, expected):
    assert find_term_pairs(Glossary(TERMS), text, source_language) == expected


def test_find_terms_prefers_longer_overlapping_term():
    glossary = Glossary([("大学", "university"), ("学生宿舍", "dormitory")])
    assert glossary.find_terms("大学生宿舍", "zh") == [Span(1, 5, "dormitory")]


def test_duplicate_english_term_uses_first_chinese_term():
    glossary = Glossary([("电脑", "computer"), ("计算机", "computer")])
    assert find_term_pairs(glossary, "computer", "en") == [("computer", "电脑")]
    assert find_term_pairs(glossary, "计算机", "zh") == [("计算机", "computer")]


def test_latin_only_pair_uses_majority_column_order():
    glossary = Glossary([("tea", "茶"), ("flotation", "IPO")])
    assert find_term_pairs(glossary, "flotation or IPO", "en") == [("flotation", "IPO")]
    assert find_term_pairs(glossary, "这次IPO", "zh") == [("IPO", "flotation")]


@pytest.mark.parametrize(
    "content",
    [
        "茶\ttea\n水\twater",
        "\ufefftea\t茶\r\nwater\t水\r\n",
        "# drinks\n\n 茶 \t tea \ta note\n\t\n水\twater\n",
        "Drinks\n\nEnglish\t中文\ntea\t茶\nwater\t水\n",
        "source\ttarget\n茶\ttea\n水\twater\n",
        "id\tzh-CN\tnote\ten\n1\t茶\t\ttea\n2\t水\tcold\twater\n",
        '1\t"茶"\t"tea"\n2\t"水"\t"water"\n',
    ],
)
def test_load_accepts_headers_comments_and_quoting(tmp_path, content):
    (tmp_path / "terms.tsv").write_bytes(content.encode())
    glossary = Glossary.load(tmp_path / "terms.tsv")
    assert find_term_pairs(glossary, "English source: tea, water", "en") == [("tea", "茶"), ("water", "水")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("茶\ttea\n水 water\n", "line 2: expected a term"),
        ("茶\ttea\n\n水\t\n", "line 3: expected a term"),
        ("银行\tbank\n银行\tshore\n", "line 2: .* both 'bank' and 'shore'"),
        ("茶\ttea\r水\twater\r", "line 1: a lone CR"),
        ("茶\ttea\n电脑\t计算机\n", "line 2: .* both Chinese"),
    ],
)
def test_load_reports_line_number_of_invalid_row(tmp_path, content, message):
    (tmp_path / "terms.tsv").write_bytes(content.encode())
    with pytest.raises(UserError, match=message):
        Glossary.load(tmp_path / "terms.tsv")


def test_load_requires_explicit_non_utf8_encoding(tmp_path):
    (tmp_path / "terms.tsv").write_bytes("茶\ttea\n".encode("utf-16"))
    with pytest.raises(UserError, match="`encoding`"):
        Glossary.load(tmp_path / "terms.tsv")
    assert Glossary.load(tmp_path / "terms.tsv", "utf-16").find_terms("茶", "zh") == [Span(0, 1, "tea")]


def test_load_raises_user_error_for_missing_file(tmp_path):
    with pytest.raises(UserError, match="Cannot read"):
        Glossary.load(tmp_path / "none.tsv")


def test_find_terms_returns_sorted_disjoint_spans():
    rng = random.Random(0)
    words = sorted({"".join(rng.choices("甲乙丙", k=rng.randrange(1, 5))) for _ in range(20)})
    terms = {word: f"term{index}" for index, word in enumerate(words)}
    glossary = Glossary(terms.items())
    for _ in range(200):
        text = "".join(rng.choices("甲乙丙丁", k=20))
        spans = glossary.find_terms(text, "zh")
        assert all(terms[text[start:end]] == output for start, end, output in spans)
        assert all(left.end <= right.start for left, right in pairwise(spans))
