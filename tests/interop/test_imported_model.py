"""An imported model supports every feature. Its weights are random, so only the pipeline can preserve a span."""

import json
import random
import re

import numpy as np
import pytest
from fastapi.testclient import TestClient

from keras_nmt import Translator
from keras_nmt.cli.main import main
from keras_nmt.config import build_config
from keras_nmt.data.corpus import load_corpus
from keras_nmt.data.preprocessing import encode_corpus
from keras_nmt.decoding.options import Hypothesis, SearchOptions, compute_max_output_length
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.serving.app import create_app
from keras_nmt.serving.model_registry import ModelRegistry, ServedModel
from keras_nmt.serving.settings import ServerConfig
from keras_nmt.text.glossary import Glossary
from keras_nmt.training.back_translation import back_translate
from keras_nmt.translation.segmenter import Segment, Segmenter
from tests.interop.marian_files import write_tiny_model
from tests.leaks import find_leaks


@pytest.fixture(scope="module")
def imported_models(tmp_path_factory, starter_pairs):
    models = {}
    for direction in ("zh-en", "en-zh"):
        directory = tmp_path_factory.mktemp(direction)
        write_tiny_model(directory / "marian", starter_pairs[::4], direction)
        (directory / "marian/README.md").write_text("The licence.", "utf-8")
        main(["import", str(directory / "marian"), "--out", str(directory / "model")])
        models[direction] = ModelDirectory.open(directory / "model")
    return models


@pytest.fixture(scope="module")
def model_path(imported_models):
    """The en-zh model, which needs a language tag."""
    return imported_models["en-zh"].path


@pytest.fixture(scope="module", params=["keras", "ct2"])
def translator(request, model_path):
    return Translator.load(model_path, request.param, "float32")


@pytest.fixture(scope="module")
def tiny_corpus(tmp_path_factory, starter_pairs):
    path = tmp_path_factory.mktemp("pairs") / "few.tsv"
    path.write_text("".join(f"{zh}\t{en}\n" for zh, en in starter_pairs[1::500]), "utf-8")
    return path


def split_segments(model, text, glossary=None):
    source = model.config.direction[:2]
    parts = Segmenter(model.dictionaries[source], model.max_source_lengths[source], glossary).split(text)
    return [part.source for part in parts if isinstance(part, Segment)]


def test_import_writes_a_complete_model_directory(model_path):
    names = ["README.md", "best.weights.h5", "config.yaml", "dicts", "model.json"]
    assert sorted(path.name for path in model_path.iterdir()) == names
    assert (model_path / "README.md").read_text("utf-8") == "The licence."


def test_import_records_no_source_directory(model_path):
    assert find_leaks(model_path, [model_path.parent.name]) == []


def test_keras_and_ct2_engines_give_equal_ids(model_path, starter_pairs):
    sources = [ModelDirectory.open(model_path).dictionaries.en.encode(en) for _, en in starter_pairs[::500]]
    keras_results, ct2_results = (
        Translator.load(model_path, engine, "float32").engine.search(sources, "zh", SearchOptions(beam=1))
        for engine in ("keras", "ct2")
    )
    assert [best.ids for [best] in keras_results] == [best.ids for [best] in ct2_results]


def test_protected_spans_and_glossary_terms_appear_exactly_once(translator):
    protected = [
        "https://example.com/a?b=1",
        "{name}",
        "`ls -l`",
        "👨‍👩‍👧",
        "80417",
        "1,234.5",
        "ZXQ3",
        "a@b.org",
        "%s",
    ]
    generator = random.Random(0)
    span_samples = [generator.sample(protected, count) for count in range(1, 10)]
    texts = [f"I like green tea and {' or the '.join(spans)} now." for spans in span_samples]
    for spans, output in zip(span_samples, translator.translate(texts, glossary={"綠茶饮": "green tea"}), strict=True):
        assert [output.count(span) for span in [*spans, "綠茶饮"]] == [1] * (len(spans) + 1), output
        assert output.upper().count("ZXQ") == ("ZXQ3" in spans)


def test_translate_in_detail_and_score_are_supported(translator):
    [translation] = translator.translate_in_detail(["I like {tea}."], alternatives=2, alignment=True)
    assert translation.score < 0
    assert all(
        link.source[1] <= len(translation.source) and link.target[1] <= len(translation.text)
        for link in translation.alignment
    )
    [pair_score] = translator.score(["I like tea."], ["我喜欢茶。"], "zh")
    assert pair_score.tokens == len(translator.model_directory.dictionaries.zh.encode("我喜欢茶。")) + 1


class StubEngine:
    """An engine that returns `outputs` verbatim, including their ASCII placeholders."""

    def __init__(self, model, outputs):
        self.model, self.outputs = model, outputs

    def validate_options(self, options):
        pass

    def search(self, sources, to, options):
        hypotheses = [Hypothesis(self.model.dictionaries[to].encode(text), -1.0) for text in self.outputs]
        return [hypotheses[: options.n_best] for _ in sources]


@pytest.mark.parametrize(
    ("text", "outputs", "expected"),
    [
        ("把{a}给{b}。", ["Give ZXQ1 the ZXQ0."], "Give {b} the {a}."),
        ("打开{a}。", ["Open ZXQ.", "Open XQ 0 now.", "Open XQ0."], "Open {a}."),
        ("打开{a}。", ["Open ZXQ7 now."], "Open now {a}."),
        ("打开{a}。", ["Open ZXQ0 and ZXQ0 now."], "Open {a} and now."),
        ("他2020年来了。", ["He came in 2020."], "He came in 2020."),
        ("他2020年来了。", ["He came in 2002.", "He came in ZXQ0."], "He came in 2020."),
    ],
)
def test_ascii_placeholders_are_validated_retried_and_repaired(imported_models, text, outputs, expected):
    model = imported_models["zh-en"]
    assert Translator(model, StubEngine(model, outputs)).translate([text]) == [expected]


@pytest.mark.parametrize(
    ("direction", "text", "expected_spans"),
    [
        ("zh-en", "请update一下README，他2020年走了35%。", []),
        ("zh-en", "𠮷有3.5亿，10:30来。", ["𠮷", "350 million", "10:30"]),
        ("zh-en", "我的ＺＸＱ好。", ["ZXQ"]),
        ("en-zh", "I met Tomlinson (R&D) in 2020.", []),
        ("en-zh", "I see 你好 and ★ there.", ["你好", "★"]),
    ],
)
def test_names_latin_words_and_plain_numbers_are_not_masked(imported_models, direction, text, expected_spans):
    [segment] = split_segments(imported_models[direction], text)
    assert [span.text for span in segment.protected_spans] == expected_spans


def test_numeric_glossary_term_is_masked(imported_models):
    [segment] = split_segments(imported_models["zh-en"], "他打了110。", Glossary([("110", "the police")]))
    assert [span.text for span in segment.protected_spans] == ["the police"]


def test_segments_are_split_only_to_fit_the_position_table(imported_models):
    model = imported_models["zh-en"]
    assert len(split_segments(model, "我们走，" * 25 + "他来了。")) == 1
    for text in ("我们走，" * 600 + "他来了。", "我走他来" * 600):
        pieces = [piece.number_placeholders() for piece in split_segments(model, text)]
        assert "".join(pieces) == text
        assert max(compute_max_output_length(len(model.dictionaries.zh.encode(piece)) + 1) for piece in pieces) <= 512


def test_fine_tuning_starts_from_its_weights_and_keeps_its_vocabulary(
    run_cli, imported_models, small_corpus, tiny_corpus, tmp_path
):
    parent, output_directory = imported_models["en-zh"], tmp_path / "tuned"
    data_arguments = ["--data", small_corpus, "--dev", tiny_corpus, "--test", tiny_corpus]
    run_cli("train", "--init", parent.path, *data_arguments, "--steps", 3, "--out", output_directory)
    tuned_model = ModelDirectory.open(output_directory)
    assert tuned_model.dictionaries.compute_hashes() == parent.dictionaries.compute_hashes()
    assert tuned_model.dictionaries.en.prefix_ids == parent.dictionaries.en.prefix_ids != ()
    assert (tuned_model.config.training.optimiser, tuned_model.max_source_lengths) == (
        "adam",
        parent.max_source_lengths,
    )
    before, after = (model.load_network().target_embedding.get_weights() for model in (parent, tuned_model))
    assert all(0 < np.abs(new - old).max() < 1e-3 for new, old in zip(after, before, strict=True))


def test_fine_tuning_data_has_one_language_tag_and_matching_placeholders(imported_models, small_corpus):
    dictionaries = imported_models["en-zh"].dictionaries
    config = build_config({"direction": "en-zh", "data": {"train": [str(small_corpus)], "placeholder_share": 0.5}})
    ids = encode_corpus(load_corpus(config.data), config, dictionaries, extend=True).ids
    zh, en = (ids[side].to_padded_matrix(np.arange(len(ids[side])), dictionaries.special) for side in ("zh", "en"))
    [tag] = dictionaries.en.prefix_ids
    assert (en[:, 0] == tag).all()
    assert tag not in en[:, 1:] and tag not in zh
    placeholders = [
        [
            sorted(character for character in tokenizer.decode(row) if "\ufdd0" <= character <= "\ufdd5")
            for row in rows.tolist()
        ]
        for tokenizer, rows in ((dictionaries.zh, zh), (dictionaries.en, en))
    ]
    assert placeholders[0] == placeholders[1]
    assert any(placeholders[0])


def test_imported_dictionaries_are_rejected_for_a_new_model(
    run_cli_expecting_error, fast_train_arguments, model_path, tmp_path
):
    assert "--init" in run_cli_expecting_error(
        *fast_train_arguments, "--dicts", model_path / "dicts", "--steps", 1, "--out", tmp_path / "new"
    )


def test_evaluate_uses_the_chinese_tokenizer(run_cli, model_path, tiny_corpus):
    captured = run_cli(
        "evaluate", "--model", model_path, "--data", tiny_corpus, "--to", "zh", "--engine", "ct2", "--json"
    )
    assert "tok:zh" in json.loads(captured.out)["signature"]


def test_report_includes_the_bleu_signature(run_cli, model_path, tiny_corpus, tmp_path):
    run_cli("report", "--model", model_path, "--data", tiny_corpus, "--out", tmp_path)
    assert "tok:zh" in (tmp_path / "report.html").read_text("utf-8")


def test_server_response_matches_the_translator(model_path):
    translator = Translator.load(model_path, "ct2")
    app = create_app(ModelRegistry([ServedModel("opus", translator)]), ServerConfig())
    with TestClient(app, base_url="http://127.0.0.1") as client:
        response = client.post("/translate", json={"q": "Hi {name}.", "source": "en", "target": "zh"})
    assert [response.json()["translatedText"]] == translator.translate(["Hi {name}."])


def test_back_translation_preserves_numbers(model_path, small_corpus, tmp_path):
    lines = [f"The zebra is in the zoo with its {count} friends and their families." for count in range(30, 50)]
    (tmp_path / "english.txt").write_text("\n".join(lines), "utf-8")
    Translator.load(model_path, "ct2").engine.load_direction(
        "zh"
    )  # converted here, so the worker need not start TensorFlow
    augment = {"monolingual": [str(tmp_path / "english.txt")], "back_translator": str(model_path)}
    data = {"train": [str(small_corpus)], "max_ratio": 100}
    config = build_config({"data": data, "augment": augment | {"back_translation_engine": "ct2"}})
    pairs = list(back_translate(config, load_corpus(config.data))["en"].iterate_texts())
    assert pairs
    assert all(en in lines and re.search("[0-9]+", en)[0] in zh for zh, en in pairs)


@pytest.mark.parametrize("format", ["h5", "savedmodel", "ct2"])
def test_exports_match_the_original(run_cli, model_path, tmp_path, format):
    assert (
        "Wrote and checked"
        in run_cli("export", "--model", model_path, "--format", format, "--out", tmp_path / "a.h5").out
    )
    assert [path.name for path in sorted(tmp_path.rglob("*.spm"))] == ["en.spm", "zh.spm"]


def test_output_bias_supports_bfloat16(model_path):
    float32_score, bfloat16_score = (
        Translator.load(model_path, precision=precision).score(["Hi."], ["你好。"], "zh")[0]
        for precision in ("float32", "bfloat16")
    )
    assert bfloat16_score.score == pytest.approx(float32_score.score, rel=0.05)
