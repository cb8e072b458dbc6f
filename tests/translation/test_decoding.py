"""Decoding options, scores and alignments, with the pretrained model."""

import json
from itertools import pairwise

import pytest

from keras_nmt import Translator, UserError
from keras_nmt.decoding.options import SearchOptions

SENTENCES = ["我昨天在北京看了三本书。", "你明天想去哪里？", "他是我的老师。"]


@pytest.fixture(scope="module")
def ct2_translator():
    return Translator.load(engine="ct2", precision="float32")


@pytest.fixture(params=["keras", "ct2"])
def translator(request, pretrained_translator, ct2_translator):
    return pretrained_translator if request.param == "keras" else ct2_translator


@pytest.mark.parametrize(("beam", "length_penalty"), [(1, 1.0), (5, 0.6)])
def test_score_matches_search_score(translator, beam, length_penalty):
    texts = [*SENTENCES, "下雨了。我们回家吧。", "请打开 https://example.com/a 。", "- 他是我的老师。"]
    results = translator.translate_in_detail(texts, beam=beam, length_penalty=length_penalty)
    assert [result.text for result in results] == translator.translate(texts, beam=beam, length_penalty=length_penalty)
    scores = translator.score(texts, [result.text for result in results], "en", length_penalty=length_penalty)
    assert [result.score for result in scores] == pytest.approx([result.score for result in results], abs=1e-3)


def test_score_prefers_correct_translation_and_matches_across_engines(pretrained_translator, ct2_translator):
    targets = ["I like tea.", "She sold a car.", "I like ☃.", ""]
    keras_log_probs, ct2_log_probs = (
        [result.log_probability for result in translator.score(["我喜欢茶。"] * 4, targets, "en")]
        for translator in (pretrained_translator, ct2_translator)
    )
    assert keras_log_probs[0] > max(keras_log_probs[1:]) + 3
    assert keras_log_probs == pytest.approx(ct2_log_probs, abs=1e-2)


def test_score_masks_protected_letter_only_as_whole_word(ct2_translator):
    first_score, second_score = ct2_translator.score(["猫喜欢C。", "猫喜欢Q。"], ["Cats like C.", "Cats like Q."], "en")
    assert first_score == pytest.approx(second_score)


def test_alternatives_are_distinct_and_ranked(translator):
    for result in translator.translate_in_detail([*SENTENCES, "下雨了。\n我们回家吧。"], alternatives=7):
        n_best_list = [(result.text, result.score), *result.alternatives]
        assert 4 <= len({text for text, _ in n_best_list}) == len(n_best_list) <= 8
        assert all(previous_entry[1] >= next_entry[1] for previous_entry, next_entry in pairwise(n_best_list))


def test_copied_text_has_no_score(translator):
    assert [result[1:5] for result in translator.translate_in_detail(["", "★"], "en", alternatives=2)] == [
        ("", "en", None, []),
        ("★", "en", None, []),
    ]


def test_alignment_offsets_index_raw_text(translator):
    texts = ["😀 你好。\n  - 湯姆在 https://a.b/c 買了云杉。", "TOM LIKES TEA"]
    chinese_links, english_links = (
        {(result.source[slice(*link.source)], result.text[slice(*link.target)]) for link in result.alignment}
        for result in translator.translate_in_detail(texts, alignment=True, glossary={"云杉": "SpruceDB"})
    )
    assert {("買", "bought"), ("https://a.b/c", "https://a.b/c"), ("云杉", "SpruceDB")} <= chinese_links
    assert {("TOM", "汤"), ("TEA", "茶")} <= english_links


def test_search_applies_length_and_repetition_constraints(translator):
    source_ids = translator.model_directory.dictionaries.zh.encode(SENTENCES[2])
    constrained_options = SearchOptions(min_length=15, no_repeat_ngram=2, repetition_penalty=1.2)
    unconstrained_ids, constrained_ids = (
        translator.engine.search([source_ids], "en", options)[0][0].ids
        for options in (SearchOptions(), constrained_options)
    )
    assert len(unconstrained_ids) < 10 < 15 <= len(constrained_ids)
    assert len(set(pairwise(constrained_ids))) == len(constrained_ids) - 1


def test_length_penalty_increases_output_length(pretrained_translator, starter_pairs):
    texts = [zh for zh, _ in starter_pairs[::25]]
    short_length, long_length = (
        len("".join(pretrained_translator.translate(texts, length_penalty=length_penalty))) for length_penalty in (0, 2)
    )
    assert short_length < long_length


def test_sample_depends_only_on_seed_and_sentence(pretrained_translator):
    def sample_translations(texts, seed):
        return pretrained_translator.translate(texts, temperature=1.3, top_k=50, top_p=0.95, seed=seed)

    assert sample_translations(SENTENCES, 7) == [sample_translations([text], 7)[0] for text in SENTENCES]
    assert len({tuple(sample_translations(SENTENCES, seed)) for seed in (1, 2, None, None)}) == 4
    top_1_samples = pretrained_translator.translate(SENTENCES, temperature=5.0, top_k=1, top_p=0.95)
    assert top_1_samples == pretrained_translator.translate(SENTENCES, beam=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_p": 0}, "top p must be from"),
        ({"n_best": 2}, "translate_in_detail"),
        ({"beam": 2.5}, "whole number"),
        ({"temperature": float("nan")}, "nan"),
    ],
)
def test_invalid_options_raise_user_error(ct2_translator, options, message):
    with pytest.raises(UserError, match=message):
        ct2_translator.translate([], **options)


def test_cli_rejects_unsupported_sampling_options(run_cli_expecting_error):
    assert "need --engine keras" in run_cli_expecting_error("translate", "你好", "--engine", "ct2", "--top-k", "5")
    assert "Omit --beam" in run_cli_expecting_error("translate", "你好", "--beam", "3", "--top-k", "5")


def test_cli_json_n_best_and_score_outputs_agree(run_cli, tmp_path):
    engine_arguments = ["--engine", "ct2", "--precision", "float32"]
    record = json.loads(run_cli("translate", SENTENCES[2], "--json", *engine_arguments).out)
    assert record["alignment"][0] == {"source": [0, 1], "target": [0, 2]}
    rows = [
        line.split("\t")
        for line in run_cli("translate", "", SENTENCES[2], "--n-best", "3", *engine_arguments).out.splitlines()
    ]
    assert [row[0] for row in rows] == ["1", "2", "2", "2"]
    assert [row[2] for row in rows[1:]] == [entry["translation"] for entry in [record, *record["alternatives"][:2]]]

    (tmp_path / "pairs.tsv").write_text("".join(f"{SENTENCES[2]}\t{row[2]}\n" for row in rows[1:]), "utf-8")
    score_lines = run_cli("score", "--data", tmp_path / "pairs.tsv", *engine_arguments).out.splitlines()
    assert [float(line.split("\t")[2]) for line in score_lines] == pytest.approx(
        [float(row[1]) for row in rows[1:]], abs=2e-3
    )


def test_cli_score_reports_line_number_of_overlong_pair(run_cli_expecting_error, tmp_path):
    (tmp_path / "pairs.tsv").write_text(f"你好\tHello\n{'好' * 600}\tGood\n", "utf-8")
    assert "pairs.tsv, line 2: over the limit" in run_cli_expecting_error(
        "score", "--data", tmp_path / "pairs.tsv", "--engine", "ct2"
    )


def test_cli_writes_attention_plot_and_translation(run_cli, run_cli_expecting_error, tmp_path):
    assert run_cli("translate", "他是我的老师。", "--attention", tmp_path / "a.png", "--layer", "2").out.endswith(
        "teacher.\n"
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "Add --attention" in run_cli_expecting_error("translate", "你好", "--head", "1")
