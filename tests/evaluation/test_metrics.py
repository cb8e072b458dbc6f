import random
import re

import pytest
from sacrebleu.metrics import BLEU, lib_ter
from sacrebleu.significance import PairedTest

from keras_nmt.evaluation.edit_rate import FastTER
from keras_nmt.evaluation.metrics import SystemOutput, compute_corpus_scores
from keras_nmt.evaluation.result import build_sacrebleu_command, save_outputs
from keras_nmt.evaluation.significance import compare_systems, compute_metrics


def test_chinese_is_tokenized_into_characters():
    exact_metrics = compute_metrics(SystemOutput("zh", [], ["我今天不想去。"], [["我今天不想去。"]]))
    assert [metric.score for metric in exact_metrics.values()] == pytest.approx([100, 100, 0])
    assert "tok:zh" in exact_metrics["bleu"].signature
    one_error_metrics = compute_metrics(SystemOutput("zh", [], ["我明天不想去。"], [["我今天不想去。"]]))
    assert one_error_metrics["ter"].score == pytest.approx(100 / 7)


SIMPLIFIED = ["这个问题很难。", "他说：“我们明天去学校。”", "你为什么在房间里站着？"]
TRADITIONAL = ["這個問題很難。", "他說：「我們明天去學校。」", "妳為甚麼在房間裡站著？"]


@pytest.mark.parametrize(("translations", "references"), [(SIMPLIFIED, TRADITIONAL), (TRADITIONAL, SIMPLIFIED)])
def test_chinese_is_scored_in_simplified_script(translations, references):
    metrics = compute_metrics(SystemOutput("zh", [], translations, [["别的。"] * 3, references]), resample_count=0)
    assert [metric.score for metric in metrics.values()] == pytest.approx([100, 100, 0])
    scores = compute_corpus_scores(translations, references, "zh")
    assert scores[:2] == pytest.approx((100, 100))
    assert all(metric.signature.endswith("|script:simplified") for metric in (scores, *metrics.values()))


@pytest.mark.parametrize("lowercase", [False, True])
def test_validation_scores_match_evaluation_scores(make_noisy_output, lowercase):
    output = make_noisy_output("en", 0.3, lowercase=lowercase)
    metrics = compute_metrics(output, include_ter=False, resample_count=0)
    assert compute_corpus_scores(output.translations, output.references[0], "en", lowercase) == (
        metrics["bleu"].score,
        metrics["chrf"].score,
        metrics["bleu"].signature,
    )


@pytest.mark.parametrize(("target_language", "lowercase", "resample_count"), [("zh", False, 1000), ("en", True, 200)])
def test_sacrebleu_command_reproduces_scores_intervals_and_signatures(
    run_python, tmp_path, make_noisy_output, target_language, lowercase, resample_count
):
    noisy_output = make_noisy_output(target_language, 0.3)
    edge_case_lines = ["", "two\nlines\r", "a\u2028b\tc\x85"]
    references = [noisy_output.references[0], make_noisy_output(target_language, 0.2, seed=1).translations]
    output = SystemOutput(
        target_language, noisy_output.sources, edge_case_lines + noisy_output.translations[3:], references, lowercase
    )
    metrics = compute_metrics(output, resample_count=resample_count)
    save_outputs(output, tmp_path)
    stdout = run_python(
        "-m", *build_sacrebleu_command(output, metrics, resample_count).split(), "-w", 3, cwd=tmp_path
    ).stdout
    matches = re.findall(r"\|(nrefs\S+) = +(\S+) \(μ = \S+ ± (\S+)\)", stdout)
    for (signature, value, margin), actual in zip(matches, metrics.values(), strict=True):
        script = "|script:simplified" if target_language == "zh" else ""
        assert signature.replace(f"bs:{resample_count}|seed:12345|", "") + script == actual.signature
        assert (float(value), float(margin)) == pytest.approx((actual.score, actual.margin), abs=0.001)


def test_paired_sacrebleu_command_reproduces_p_values(run_python, tmp_path, make_noisy_output):
    output, baseline = make_noisy_output("en", 0.3), make_noisy_output("en", 0.33, seed=1)
    comparisons = compare_systems(output, baseline, include_ter=False, resample_count=200)
    save_outputs(output, tmp_path, baseline)
    stdout = run_python(
        "-m", *build_sacrebleu_command(output, comparisons, 200, paired=True).split(), cwd=tmp_path
    ).stdout
    assert re.findall(r"\(p = (\S+)\)", stdout) == [f"{comparison.p_value:.4f}" for comparison in comparisons.values()]


def test_compare_systems_detects_only_significant_differences(make_noisy_output):
    low_noise, high_noise = make_noisy_output("en", 0.1), make_noisy_output("en", 0.5)
    assert {
        comparison.verdict for comparison in compare_systems(low_noise, high_noise, resample_count=200).values()
    } == {"better"}
    assert {
        comparison.verdict for comparison in compare_systems(high_noise, low_noise, resample_count=200).values()
    } == {"worse"}
    equal_noise = make_noisy_output("en", 0.1, seed=3)
    actual = compare_systems(low_noise, equal_noise, include_ter=False)["bleu"]
    systems = [("baseline", equal_noise.translations), ("system", low_noise.translations)]
    expected = PairedTest(systems, {"BLEU": BLEU()}, low_noise.references, "bs")()[1]["BLEU"][1]
    assert (actual.p_value, actual.verdict) == (pytest.approx(expected.p_value), "no significant difference")


def test_compare_systems_gives_p_value_1_for_identical_outputs(make_noisy_output):
    comparisons = compare_systems(make_noisy_output("en", 0.3), make_noisy_output("en", 0.3), resample_count=100)
    assert {comparison.p_value for comparison in comparisons.values()} == {1}


@pytest.mark.parametrize(("case_count", "max_length", "band_width"), [(150, 12, 25), (150, 16, 2), (2, 45, 25)])
def test_fast_ter_edit_count_matches_sacrebleu(monkeypatch, case_count, max_length, band_width):
    monkeypatch.setattr(lib_ter, "_BEAM_WIDTH", band_width)  # a narrow band misses the best path in short sentences too
    generator, count_edits = random.Random(band_width), FastTER().count_edits
    for _ in range(case_count):
        reference = generator.choices("abcdefgh", k=generator.randint(max_length // 2, max_length))
        words = generator.choices("abcdefgh", k=generator.randint(len(reference) // 2, max_length))
        assert count_edits(words, reference) == lib_ter.translation_edit_rate(words, reference)[0]
    assert (count_edits([], ["a"]), count_edits(["a", "b"], [])) == (1, 2)
