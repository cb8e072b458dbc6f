import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import lxml.html
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from keras_nmt import Translator
from keras_nmt.cli.main import main
from keras_nmt.config import build_config
from keras_nmt.data.corpus import read_held_out
from keras_nmt.data.readers import Pair
from keras_nmt.evaluation.ablation_table import AblationRow, AblationTable
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.reporting.context import (
    SAMPLE_PATH,
    EvaluationPairs,
    ReportContext,
    find_evaluation_pairs,
    find_training_data,
)
from keras_nmt.reporting.corpus_profile import CorpusProfile
from keras_nmt.reporting.document import FigureBlock, Note, Table
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import apply_plot_style
from keras_nmt.reporting.sections import attention, data, results, training, vocabulary

MARKUP_PAIRS = [
    ("<script>document.title='脚本'</script>", "<img src=x onerror=\"document.title='x'\"></td></table><!-- font -->"),
    (r"反斜线\input{secret}和^^5c", r"\end{document} 50% $a_b^c$ #1 & ~ --x ``q''"),
    ("[方括号]*{{ 7*7 }}<< 7*7 >>", "*It’s ½ Ωж→ 🦄 \u202ex\x07"),
    ("這個𠮷字の" + "很长" * 400, "https://example.com/" + "a" * 150),
]


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory, unidirectional_model_directory, starter_pairs):
    """A Chinese report with an ablation table, on pairs that contain HTML, LaTeX and template syntax."""
    directory = tmp_path_factory.mktemp("report")
    pairs = [*MARKUP_PAIRS, *starter_pairs[:40:8]]
    (directory / "a_b&<i>.tsv").write_text("".join(f"{zh}\t{en}\n" for zh, en in pairs), "utf-8")
    metrics = {"parameters": 1234567, "steps": 60, "bleu": 12.34, "bleu_margin": 1, "chrf": 30}
    row = AblationRow(
        settings={"model.feed_forward": "<b>"}, direction="zh-en", sentences_per_second=9, model="a", **metrics
    )
    AblationTable(split="dev", sentences=12, budget={"steps": 60}, signatures={}, rows=[row]).save(directory)
    options = {
        "model": unidirectional_model_directory,
        "data": directory / "a_b&<i>.tsv",
        "ablation": directory,
        "lang": "zh",
        "beam": 1,
    }
    main(["report", *(f"--{name}={value}" for name, value in options.items()), f"--out={directory / 'out'}"])
    return directory / "out"


@pytest.fixture(scope="module")
def html_tree(report_directory):
    return lxml.html.fromstring((report_directory / "report.html").read_text("utf-8"))


def test_report_has_seven_sections_and_saves_their_figures(report_directory, html_tree):
    titles = [heading.text_content() for heading in html_tree.iter("h2")]
    assert titles == ["1 数据", "2 词表", "3 模型", "4 训练", "5 注意力", "6 词嵌入", "7 结果"]
    assert all(figure.find("figcaption")[0].tail.strip() for figure in html_tree.iter("figure"))
    names = html_tree.xpath("//figure[img]/@id")
    assert {"lengths", "frequency", "model", "loss", "learning-rate-and-bleu", "attention-heads"} < set(names)
    files = {path.name for path in (report_directory / "figures").iterdir()}
    assert files == {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")}


def test_report_counts_match_the_training_summary(html_tree, unidirectional_model_directory):
    text, summary = html_tree.text_content(), json.loads((unidirectional_model_directory / "summary.json").read_bytes())
    assert f"共读入 {summary['data']['read']} 个句对" in text
    assert f"计数为 {summary['parameters']:,}，二者一致" in text
    assert re.search("其中 [1-5] 个句对含有训练语料中的句子", text)  # the others were held out
    assert "1,234,567" in text


def test_sacrebleu_command_reproduces_the_reported_scores(report_directory, html_tree, run_python):
    (command,) = (shlex.split(block.text) for block in html_tree.iter("pre") if block.text.startswith("sacrebleu"))
    stdout = run_python("-m", *command, cwd=report_directory / "translations/zh-en").stdout
    rows = [[cell.text for cell in row] for row in html_tree.xpath("//tr[td[starts-with(., 'nrefs')]]")]
    reported_scores = [(score, interval) for _, _, score, interval, _ in rows]
    assert len(reported_scores) == 3
    assert re.findall(r"= ([\d.]+) \(μ = [\d.]+ (± [\d.]+)\)", stdout) == reported_scores


@pytest.mark.requires_programs("chromium")
def test_html_escapes_corpus_text_and_makes_no_requests(report_directory):
    with sync_playwright() as playwright:
        offline_flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser_page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=offline_flags
        ).new_page()
        requested_urls = []
        browser_page.on("request", lambda request: requested_urls.append(request.url))
        browser_page.goto((report_directory / "report.html").as_uri())
        assert browser_page.title() == "神经机器翻译实验报告"
        assert browser_page.locator("script, td img, td b, p i").count() == 0
        text = browser_page.inner_text("body")
        assert all(
            sentence in text
            for sentence in (*MARKUP_PAIRS[0], *MARKUP_PAIRS[1], MARKUP_PAIRS[2][0], "[U+202E]x[U+0007]")
        )
        assert browser_page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert browser_page.evaluate("document.fonts.ready.then(fonts => [...fonts].map(font => font.status))") == [
            "loaded"
        ]
        assert browser_page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [url for url in requested_urls if not url.startswith("data:")] == [
        (report_directory / "report.html").as_uri()
    ]


@pytest.mark.requires_programs("xelatex", "kpsewhich", "pdftotext")
def test_latex_typesets_every_character(report_directory, tmp_path):
    for filename in ("xeCJK.sty", "xltabular.sty", "lmroman10-regular.otf"):
        if subprocess.run(["kpsewhich", filename], capture_output=True).returncode:
            pytest.skip(f"the TeX installation lacks {filename}")
    report_copy = shutil.copytree(report_directory, tmp_path / "moved")
    process = subprocess.run(
        ["xelatex", "-interaction=nonstopmode", "report.tex"], cwd=report_copy, capture_output=True, timeout=200
    )
    log = (report_copy / "report.log").read_text("utf-8", "replace")
    assert process.returncode == 0, log
    assert "Missing character" not in log
    assert not re.search(r"Overfull \\hbox \(\d\d", log)
    pdf_text = subprocess.run(
        ["pdftotext", "-raw", "report.pdf", "-"], cwd=report_copy, capture_output=True, check=True
    ).stdout
    text = "".join(pdf_text.decode().split())
    for sentence in (
        *MARKUP_PAIRS[0],
        *MARKUP_PAIRS[1],
        MARKUP_PAIRS[2][0],
        "*It’s ½ Ωж→ [U+1F984] [U+202E]x[U+0007]",
        "這個[U+20BB7]字の",
    ):
        assert "".join(sentence.split()) in text


def test_projector_files_contain_the_embedding_vectors(report_directory, unidirectional_model_directory):
    model_directory = ModelDirectory.open(unidirectional_model_directory)
    first_token = (report_directory / "projector/tokens-zh.tsv").read_text("utf-8").splitlines()[1].split("\t")[0]
    embedding_table = model_directory.load_network().source_embedding.table.numpy()
    vectors = np.loadtxt(report_directory / "projector/vectors-zh.tsv")
    assert np.allclose(vectors[0], embedding_table[model_directory.dictionaries.zh.vocabulary[first_token]], atol=1e-3)
    assert "vectors-zh.tsv" in (report_directory / "projector/projector_config.pbtxt").read_text("utf-8")


def test_report_command_rejects_invalid_arguments(run_cli_expecting_error, unidirectional_model_directory, tmp_path):
    command = ["report", "--model", unidirectional_model_directory, "--out", tmp_path / "out"]
    assert "only into English" in run_cli_expecting_error(*command, "--to", "zh")
    assert "Unknown language" in run_cli_expecting_error(*command, "--lang", "fr")
    assert "simplified" in run_cli_expecting_error(*command, "--lang", "zh-TW")
    assert "does not exist" in run_cli_expecting_error(*command, "--data", tmp_path / "absent.tsv")
    assert "keras-nmt ablate" in run_cli_expecting_error(*command, "--ablation", tmp_path)
    assert not list(tmp_path.iterdir())
    assert "already exists" in run_cli_expecting_error("report", "--out", unidirectional_model_directory)


# Sections with missing inputs.


def make_context(translator, output_directory, pairs=None):
    training_data = find_training_data(translator.model_directory)
    evaluation_pairs = (
        EvaluationPairs("explicit", ["a.tsv"], pairs)
        if pairs
        else find_evaluation_pairs(translator.model_directory, training_data)
    )
    return ReportContext(translator, training_data, evaluation_pairs, "en", 1, None, output_directory)


def render_section(section, context):
    """Return the section's notes as one string, and its figures and tables."""
    with apply_plot_style():
        blocks = list(section.generate_blocks(context, Localizer("en", section.__name__.rpartition(".")[2])))
    notes = " ".join(block.text for block in blocks if isinstance(block, Note))
    return notes, [block for block in blocks if isinstance(block, FigureBlock | Table)]


def make_reconfigured_translator(path, **overrides):
    model_directory = ModelDirectory.open(path)
    return Translator(
        replace(model_directory, config=build_config(model_directory.config.model_dump(), overrides)), None
    )


def test_sections_use_the_stored_profile_without_the_corpus(pretrained_translator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    context = make_context(pretrained_translator, tmp_path)
    assert (context.training_data.origin, context.evaluation_pairs.origin) == ("stored", "sample")
    notes, (rule_table, _) = render_section(data, context)
    assert "stored with the model" in notes
    assert rule_table.footer[-1] == f"{sum(context.profile.lengths['zh'].values()):,}"
    assert sum(context.profile.lengths_read["en"].values()) == context.profile.counts["read"]
    notes, (hyperparameter_table,) = render_section(training, context)
    assert "no training logs" in notes and isinstance(hyperparameter_table, Table)


def test_sample_is_disjoint_from_the_bundled_training_files(repository_root, starter_pairs):
    word_pairs = read_held_out([str(repository_root / "configs/pretrained-words.tsv")])
    training_sentences = {sentence for pair in [*word_pairs, *starter_pairs] for sentence in pair[:2]}
    assert not training_sentences & {sentence for pair in read_held_out([str(SAMPLE_PATH)]) for sentence in pair[:2]}


def test_evaluation_pairs_default_to_the_test_split(unidirectional_model_directory, tmp_path):
    context = make_context(make_reconfigured_translator(unidirectional_model_directory), tmp_path)
    assert (context.training_data.origin, context.evaluation_pairs.origin) == ("read", "test")
    assert len(context.evaluation_pairs.pairs) == context.training_summary["data"]["test"]
    assert sum(context.profile.lengths_read["zh"].values()) == context.training_summary["data"]["read"]


def test_data_section_notes_a_moved_or_modified_corpus(unidirectional_model_directory, small_corpus, tmp_path):
    translator = make_reconfigured_translator(
        unidirectional_model_directory, data={"train": [str(tmp_path / "moved.tsv")]}
    )
    context = make_context(translator, tmp_path)
    notes, (rule_table, _) = render_section(data, context)
    assert "moved.tsv, which could not be read" in notes and str(tmp_path) not in notes
    assert rule_table.rows[0][-1] == str(context.training_summary["data"]["read"])

    (tmp_path / "moved.tsv").write_bytes(b"".join(small_corpus.read_bytes().splitlines(keepends=True)[:100]))
    context = make_context(translator, tmp_path)
    assert "as they are now" in render_section(data, context)[0]
    assert context.evaluation_pairs.origin == "sample"  # its new held-out split may overlap the training data


def test_corpus_profile_load_ignores_a_mismatched_fingerprint(pretrained_translator):
    assert CorpusProfile.load(pretrained_translator.model_directory)
    assert CorpusProfile.load(replace(pretrained_translator.model_directory, corpus_fingerprint="other")) is None


def test_attention_section_notes_a_model_without_attention(unidirectional_model_directory, tmp_path):
    model = {"architecture": "recurrent", "attention": "none", "heads": 4, "feed_forward": 768}
    notes, figures_and_tables = render_section(
        attention, make_context(make_reconfigured_translator(unidirectional_model_directory, model=model), tmp_path)
    )
    assert "has no attention" in notes and not figures_and_tables


def test_sections_handle_a_single_pair_without_words(unidirectional_model_directory, tmp_path):
    context = make_context(Translator.load(unidirectional_model_directory), tmp_path, [Pair("★★★", "★★★", "a.tsv", 1)])
    assert "no words" in render_section(attention, context)[0]
    assert "so few pairs" in render_section(results, context)[0]
    assert render_section(vocabulary, context)[1][-1].rows[-1][1] == "3 / 3 (100.00%)"


def test_training_data_is_found_from_another_working_directory(
    unidirectional_model_directory, small_corpus, tmp_path, monkeypatch
):
    shutil.copy(small_corpus, tmp_path / "typed.tsv")
    model = shutil.copytree(unidirectional_model_directory, tmp_path / "checkpoints/run")
    monkeypatch.chdir(model.parent)
    context = make_context(make_reconfigured_translator("run", data={"train": ["typed.tsv"]}), tmp_path)
    assert (context.training_data.origin, context.evaluation_pairs.origin) == ("read", "test")
    assert render_section(data, context)[1][0].rows[0][-1] == str(context.training_summary["data"]["read"])
