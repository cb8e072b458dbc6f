import random
import re
from itertools import pairwise

import pytest

from keras_nmt.text import protected_spans
from keras_nmt.text.placeholders import Span
from keras_nmt.text.protected_spans import find_protected_spans

PROTECTED_FRAGMENTS = [
    *["https://example.com/a?b=1&c=%20#top", "www.example.org", "example.com/a?b=1", "ftp://a.b/c_(d)"],
    *["li.ming+tea@example.co.uk", "`rm -rf x`", "``a`b``", "`变量`"],
    *["{name}", "{0}", "{}", "{{ x }}", "${x}", "{n:>5.2f}", "$HOME", "%s", "%(name)s", "%1$d", "%.2f"],
    *["<pad>", "</s>", "<br/>", '<a href="x.html">', "&amp;", "&#x4e2d;"],
    *["👨‍👩‍👧", "🇨🇳", "👍🏽", "1️⃣", "❤️", "🏳️‍🌈", "😀😀", "\ue000", "\ufffc", "\ufdd0"],
    *["snake_case", "camelCase", "iPhone", "main.py", "/usr/local/bin", "~/notes.txt", "C:\\Users\\me"],
    *[".gitignore", "v1.2.3", "1.2.3", "COVID-19", "SARS-CoV-2", "A4", "C++", "C#", "print()"],
    *["café.txt", "{user name}"],
    *["@user", "#tag", "--dry-run", "--beam=5", "-v", "2024-01-05T10:30:00Z", "1,234km"],
]
UNPROTECTED_FRAGMENTS = [
    *["well-known", "e.g.", "a.m.", "U.S.", "Ph.D.", "McDonald's", "and/or", "3rd", "1990s", "mid-1990s"],
    *[
        "5-year-old",
        "under-18",
        "naïve",
        "No.3",
        "and/ or",
        "3pm",
        "DVDs",
        "README",
        "R&D",
        "wait--what",
        "a < b and c > d",
        "so...yes",
        "O'Brien",
    ],
]


def get_span_outputs(text, source_language="en"):
    return [span.output for span in find_protected_spans(text, source_language)]


@pytest.mark.parametrize("fragment", PROTECTED_FRAGMENTS)
@pytest.mark.parametrize(
    ("prefix", "suffix", "source_language"),
    [("", "", "en"), ("See ", ".", "en"), ("Try (", "), then", "en"), ("请看", "这里。", "zh")],
)
def test_protected_fragment_is_one_verbatim_span(fragment, prefix, suffix, source_language):
    assert find_protected_spans(prefix + fragment + suffix, source_language) == [
        Span(len(prefix), len(prefix + fragment), fragment)
    ]


@pytest.mark.parametrize("fragment", UNPROTECTED_FRAGMENTS)
def test_ordinary_text_has_no_spans(fragment):
    assert get_span_outputs(f"It is {fragment} here.") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hi {name}, open https://example.com/a?b=1", ["{name}", "https://example.com/a?b=1"]),
        ("I am 100% sure", ["100%"]),
        ("COVID-19-related deaths", ["COVID-19"]),
        ("<b>bold</b>", ["<b>", "</b>"]),
        ("`3 million` or 3 million", ["`3 million`", "300万"]),
    ],
)
def test_span_excludes_adjacent_words(text, expected):
    assert get_span_outputs(text) == expected


def test_amount_after_acronym_is_converted():
    assert get_span_outputs("GDP3.5万亿", "zh") == ["3.5 trillion"]


def generate_random_lines():
    rng = random.Random(0)
    parts = [
        *PROTECTED_FRAGMENTS,
        *UNPROTECTED_FRAGMENTS,
        *"ab Z.,-/%$`<>{}019５万亿千三十点到好。",
        " million",
        "two ",
        " to ",
    ]
    return ["".join(rng.choices(parts, k=rng.randrange(8))) for _ in range(2000)]


@pytest.mark.parametrize("source_language", ["zh", "en"])
def test_spans_are_sorted_and_cover_reserved_characters(source_language):
    for line in generate_random_lines():
        spans = find_protected_spans(line, source_language)
        assert all(0 <= start < end <= len(line) and output for start, end, output in spans)
        assert all(left.end <= right.start for left, right in pairwise(spans))
        assert sum(span.output.count("\ufffc") for span in spans) == line.count("\ufffc")


def test_prefilter_does_not_change_spans(monkeypatch):
    rng = random.Random(0)
    parts = [*"ab Z.,?'三十千万好", "www", "two ", "million", "Thousand"]
    lines = ["".join(rng.choices(parts, k=6)) for _ in range(2000)]
    prefiltered_spans = [
        find_protected_spans(line, source_language) for line in lines for source_language in ("zh", "en")
    ]
    monkeypatch.setattr(protected_spans, "_PREFILTER", re.compile(""))
    assert prefiltered_spans == [
        find_protected_spans(line, source_language) for line in lines for source_language in ("zh", "en")
    ]
