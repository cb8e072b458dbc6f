import random
from decimal import Decimal

import pytest

from keras_nmt.text.numbers import find_missing_numbers, find_numbers
from keras_nmt.text.numerals import format_number, parse_numeral
from keras_nmt.text.placeholders import Span
from keras_nmt.text.protected_spans import find_protected_spans


def get_span_outputs(text, source_language):
    return [span.output for span in find_protected_spans(text, source_language)]


@pytest.mark.parametrize(
    "number",
    [
        *["100", "80417", "3.5", "1,234.5", "1 000 000", "5%", "-5", "+3", "10:30", "2024-01-05", "3-5"],
        *["5%-10%", "1/2", "10²", "$5", "€9.99", "$5-$10", "25°C", "+86 138 0013 8000", "(555) 123-4567"],
    ],
)
def test_find_numbers_preserves_formatting(number):
    assert find_numbers(f"是{number}吗", "zh") == [Span(1, 1 + len(number), number)]
    assert get_span_outputs(f"It is {number}.", "en") == [number]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("订单80417共1,234.5元", ["80417", "1,234.5"]),
        ("１２３和５在１０：３０", ["123", "5", "10:30"]),
        ("收入3.5亿元", ["350 million"]),
        ("1.2万", ["12,000"]),
        ("3万亿", ["3 trillion"]),
        ("5千万", ["50 million"]),
        ("1亿2000万", ["120 million"]),
        ("1万2千亿", ["1.2 trillion"]),
        ("3万5", ["35,000"]),
        ("3.5 億", ["350 million"]),
        ("1.23456789亿", ["123,456,789"]),
        ("三万五千", ["35,000"]),
        ("两亿", ["200 million"]),
        ("十二万", ["120,000"]),
        ("一万零五", ["10,005"]),
        ("三点五亿", ["350 million"]),
        ("100多万", ["over 1 million"]),
        ("两万一个月", ["20,000"]),
        ("5万千瓦", ["50,000"]),
        ("¥5万", ["¥50,000"]),
        ("利润-3万", ["-30,000"]),
        ("3-5万", ["30,000–50,000"]),
        ("3万-5万", ["30,000", "50,000"]),
        ("三到五万", ["30,000", "50,000"]),
        ("3到5千万", ["30 million", "50 million"]),
        ("3000-5万", ["3000", "50,000"]),
    ],
)
def test_chinese_amounts_are_converted_exactly(text, expected):
    assert get_span_outputs(text, "zh") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("350 million people", ["3.5亿"]),
        ("$2.5 billion", ["25亿美元"]),
        ("$5M", ["500万美元"]),
        ("1.2 trillion", ["1.2万亿"]),
        ("Two million", ["200万"]),
        ("half a million", ["50万"]),
        ("one and a half billion", ["15亿"]),
        ("two point five million", ["250万"]),
        ("two million three hundred thousand", ["230万"]),
        ("twenty-five thousand and six", ["25006"]),
        ("5 million-10 million", ["500万", "1000万"]),
        ("3-5 million", ["300万–500万"]),
        ("between 3 and 5 million", ["300万", "500万"]),
        ("between two million and three million", ["200万", "300万"]),
    ],
)
def test_english_amounts_are_converted_exactly(text, expected):
    assert get_span_outputs(text, "en") == expected


@pytest.mark.parametrize(
    "text",
    [
        "千万别",
        "万一",
        "几万",
        "几十万",
        "数十万",
        "三四万",
        "十万火急",
        "周五千万别来",
        "三千",
        "5千克",
        "3月12日",
    ],
)
def test_approximate_idiomatic_and_small_chinese_numbers_are_not_masked(text):
    assert get_span_outputs(text, "zh") == []


@pytest.mark.parametrize(
    "text",
    ["a few million", "millions", "thanks a million", "a quarter of a million", "two thousand", "the 21st"],
)
def test_approximate_idiomatic_and_small_english_numbers_are_not_masked(text):
    assert get_span_outputs(text, "en") == []


@pytest.mark.parametrize("language", ["zh", "en"])
def test_format_number_round_trips(language):
    rng = random.Random(0)
    for _ in range(500):
        value = Decimal(rng.randrange(1, 10 ** rng.randrange(1, 7))).scaleb(rng.randrange(-2, 12))
        assert parse_numeral(format_number(value, language)) == value


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("3月21日", "March twenty-first"),
        ("05号", "the 5th"),
        ("第20个和第16个", "the twentieth and the sixteenth"),
        ("去过2次，买了12个", "I went twice and bought a dozen."),
        ("3点30分", "half past three"),
        ("15点", "3 p.m."),
        ("6pm", "18点"),
        ("30万", "300,000"),
        ("2 cats and 25 dogs", "两只猫和二十五只狗"),
        ("the 1990s", "20世纪90年代"),
        ("1,234.5 and 35% in 2020", "2020年的1234.5和百分之35"),
        ("10:30, $5 and 007 are protected", "无"),
    ],
)
def test_find_missing_numbers_accepts_equivalent_expressions(source, translation):
    assert find_missing_numbers(source, translation) == []


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("有17个", "There are seven.", [Span(1, 3, "17")]),
        ("有5个", "You may have twenty-five, or 50.", [Span(1, 2, "5")]),
        ("2020年涨了3.5%", "It rose 35% in 2020.", [Span(7, 11, "3.5%")]),
        ("100 and 100", "100", [Span(8, 11, "100")]),
        ("3 and 3", "三", [Span(6, 7, "3")]),
        ("the 23rd", "第二十", [Span(4, 8, "23")]),
        ("the 1990s", "八十年代", [Span(4, 9, "1990年代")]),
    ],
)
def test_find_missing_numbers_returns_source_spans(source, translation, expected):
    assert find_missing_numbers(source, translation) == expected
