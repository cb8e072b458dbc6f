import random

import pytest
import sacrebleu

from keras_nmt.evaluation.analysis import (
    compute_bleu_by_length,
    compute_diff,
    compute_unknown_token_rates,
    score_sentences,
)
from keras_nmt.evaluation.error_analysis import find_worst_sentences
from keras_nmt.evaluation.metrics import SystemOutput
from keras_nmt.models.model_directory import ModelDirectory


def test_bleu_by_length_assigns_sentences_to_buckets():
    correct, incorrect = "one two three four", "not even close here"
    sources = ["好" * 5 + "。", "好" * 6, "好" * 9 + "Python", "好" * 61]
    buckets = compute_bleu_by_length(
        SystemOutput("en", sources, [correct, incorrect, incorrect, correct], [[correct] * 4])
    )
    assert [(bucket.label, bucket.sentence_count, round(bucket.bleu)) for bucket in buckets] == [
        ("1-5", 1, 100),
        ("6-10", 2, 0),
        ("61+", 1, 100),
    ]


def test_unknown_token_rates_use_normalized_text():
    output = SystemOutput("en", ["這𠮷"], ["x"], [["This is it."]])
    rates = compute_unknown_token_rates(output, ModelDirectory.open().dictionaries)
    assert (rates["source"], rates["source"].rate, rates["reference"].unknown_count) == ((1, 2), 0.5, 0)


def test_sentence_scores_match_sacrebleu(make_noisy_output):
    for sentence in score_sentences(make_noisy_output("en", 0.3))[:30]:
        assert sentence.bleu == pytest.approx(sacrebleu.sentence_bleu(sentence.translation, [sentence.reference]).score)
        assert sentence.chrf == pytest.approx(sacrebleu.sentence_chrf(sentence.translation, [sentence.reference]).score)


def test_sentence_scores_select_the_closest_reference():
    output = SystemOutput("en", ["再见"], ["Bye now."], [["See you."], ["Bye for now."]])
    assert score_sentences(output)[0].reference == "Bye for now."


@pytest.mark.parametrize(
    ("reference", "translation", "expected"),
    [
        ("I like green tea.", "I love black tea!", ["I [like green] tea[.]", "I [love black] tea[!]"]),
        ("我今天不去。", "我明天去。", ["我[今]天[不]去。", "我[明]天去。"]),
        ("It's 3.5 km.", "It's 3.6 km.", ["It's [3.5] km.", "It's [3.6] km."]),
        ("Hello", "", ["[Hello]", ""]),
    ],
)
def test_diff_marks_differing_tokens(reference, translation, expected):
    span_lists = compute_diff(reference, translation)
    assert ["".join(f"[{text}]" if differs else text for text, differs in spans) for spans in span_lists] == expected


def test_diff_spans_concatenate_to_the_input():
    generator = random.Random(0)
    for _ in range(300):
        texts = ["".join(generator.choices("ab 好。1'_<\t😀", k=generator.randrange(15))) for _ in range(2)]
        span_lists = compute_diff(*texts)
        assert ["".join(span.text for span in spans) for spans in span_lists] == texts
        common_reference, common_translation = (
            "".join("".join(text.split()) for text, differs in spans if not differs) for spans in span_lists
        )
        assert common_reference == common_translation


@pytest.mark.parametrize(
    ("source", "reference", "translation", "expected"),
    [
        ("我饿了，想吃饭。", "I am hungry and I want to eat.", "I am hungry.", {"omission": "3/8"}),
        ("我饿了。", "I am hungry.", "", {"omission": "0/3"}),
        ("我饿了。", "I am hungry.", "I am hungry and it is late.", {"addition": "7/3"}),
        ("我喜欢茶。", "I like tea.", "I like tea, like tea, like tea.", {"repetition": "like tea like ×2"}),
        ("谢谢，谢谢！", "Thanks, thanks!", "Thank you, thank you!", {"word form": "thanks → thank"}),
        ("他三十岁。", "He is thirty.", "He is 13.", {"number": "30 → 13"}),
        ("他三十岁。", "He is thirty.", "He is 30.", {}),
        ("有两百万人。", "There are two million people.", "There are 2,000,000 people.", {}),
        ("我有三只猫。", "I have three cats.", "I have some cats.", {"number": "3 → ?"}),
        ("给我一个。", "Give me one.", "Give me it.", {}),
        ("我见到了玛丽。", "I saw Mary.", "I saw Tom.", {"name": "Mary"}),
        ("他星期五走。", "He leaves on Friday.", "He leaves on Sunday.", {}),
        ("他去了学校。", "He went to school.", "He goes to school.", {"word form": "went → goes"}),
        ("他停下了。", "He stopped.", "He stops.", {"word form": "stopped → stops"}),
        ("I live in Boston.", "我住在波士顿。", "我住在伦敦。", {"name": "波士顿"}),
        ("I told Tom about youth.", "我跟汤姆谈青春。", "我跟汤姆谈年轻。", {}),
        ("It costs 35,000.", "要三万五千。", "要3.5万。", {}),
        ("It was in 2024.", "那是在二零二四年。", "那是在2023年。", {"number": "2024 → 2023"}),
        ("I have been there.", "我去过那里。", "我去了那里。", {"word form": "去过 → 去了"}),
        ("Thanks.", "多谢你。", "谢谢你。", {}),
        ("I like tea.", "我喜欢茶。", "我喜欢喜欢茶。", {"repetition": "喜欢 ×2"}),
    ],
)
def test_error_types_are_detected_with_evidence(source, reference, translation, expected):
    (report,) = find_worst_sentences(
        SystemOutput("zh" if source.isascii() else "en", [source], [translation], [[reference]])
    )
    assert report.evidence == expected
    assert report.error_type == next(iter(expected), "other")


def test_worst_sentences_are_sorted_by_chrf_and_exclude_exact_matches(make_noisy_output):
    output = make_noisy_output("zh", 0.1)
    reports = find_worst_sentences(output, 1000)
    assert len(reports) == sum(map(str.__ne__, output.translations, output.references[0], strict=False))
    assert [report.sentence.chrf for report in reports] == sorted(report.sentence.chrf for report in reports)
    assert find_worst_sentences(output, 5) == reports[:5]
