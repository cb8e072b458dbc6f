"""Format selection and translation direction, through the `translate` command and `translate_document`."""

import io
from pathlib import Path
from types import SimpleNamespace

import pytest

from keras_nmt.cli import translate
from keras_nmt.errors import UserError
from keras_nmt.text.languages import detect_language, get_opposite_language, is_traditional_code, parse_language
from keras_nmt.translation.documents import translate_document

CHINESE = ["你好。", "再见。"]
ENGLISH = ["Hello.", "Goodbye."]
TEMPLATES = {
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\n{}\n\n",
    "a.md": "{}\n\n",
    "a.html": "<p>{}</p>",
}


class FakeTranslator:
    """Chooses directions as `Translator` does, and returns one fixed text for each target."""

    model_directory = SimpleNamespace(config=SimpleNamespace(targets=("en", "zh")))

    def translate(self, texts, to=None, **options):
        def translate_text(text):
            target = parse_language(to) if to else get_opposite_language(detect_language(text))
            translation = "Translated" if target == "en" else "譯文" if is_traditional_code(to or "") else "译文"
            return text if detect_language(text) == target else translation

        return list(map(translate_text, texts))


@pytest.fixture(autouse=True)
def translator(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    translator = FakeTranslator()
    monkeypatch.setattr(translate, "load_translator", lambda args: translator)
    return translator


@pytest.fixture(params=["command", "library"])
def translate_text(request, run_cli, capsys, translator):
    def run_library(name, text, to=None):
        return translate_document(text, Path(name), lambda texts: translator.translate(texts, to), to)

    def run_command(name, text, to=None):
        Path(name).write_text(text, "utf-8")
        try:
            return run_cli("translate", "-i", name, *(["--to", to] if to else [])).out
        except SystemExit:
            raise UserError(capsys.readouterr().err) from None

    return run_command if request.param == "command" else run_library


def make_catalog(language):
    header = f'msgid ""\nmsgstr ""\n"Language-Team: LANGUAGE <LL@li.org>\\n"\n"Language: {language}\\n"\n'
    return f'{header}\nmsgid "Open"\nmsgstr ""\n'


@pytest.mark.parametrize(
    ("name", "format_name"),
    [
        ("a.vtt", "WebVTT"),
        ("a.ASS", "SubStation Alpha"),
        ("a.zh.Json", "JSON"),
        ("a.xlf", "XLIFF"),
        ("a.csv", "CSV"),
        ("a.tsv", "TSV"),
        ("a.yaml", "YAML"),
        ("a.toml", "TOML"),
        ("a.properties", "Java properties"),
        ("a.xml", "XML"),
        ("a.tex", "LaTeX"),
        (".env", "Configuration"),
        ("a.PY", "Python"),
        ("a.kt", "Kotlin"),
        ("a.h", "Source code"),
    ],
)
def test_structured_text_is_rejected_by_name_unless_format_is_text(run_cli, run_cli_expecting_error, name, format_name):
    Path(name).write_text("你好\n", "utf-8")
    message = run_cli_expecting_error("translate", "-i", name, "-o", "output")
    assert f"{name}: {format_name} files" in message
    assert "--format text" in message
    assert not Path("output").exists()
    assert run_cli("translate", "-i", name, "--format", "text").out == "Translated\n"


@pytest.mark.parametrize(
    ("name", "format_name"),
    [
        ("a.docx", "Word"),
        ("a.DOC", "Word"),
        ("a.pptx", "PowerPoint"),
        ("a.xlsx", "Excel"),
        ("a.pdf", "PDF"),
        ("a.epub", "EPUB"),
        ("a.odt", "OpenDocument"),
        ("a.zip", "Archive"),
        ("a.txt.gz", "Archive"),
        ("a.png", "Image"),
    ],
)
def test_binary_formats_are_rejected_by_name(run_cli_expecting_error, name, format_name):
    Path(name).write_bytes(b"PK\x03\x04\x00\xff")
    message = run_cli_expecting_error("translate", "-i", name)
    assert f"{name}: {format_name} files" in message
    assert "--encoding" not in message


def test_plain_text_and_corpus_suffixes_are_accepted(run_cli):
    suffixes = "txt TXT text zh en cmn eng zh-CN src tgt source target ref hyp mt tok bpe out in log 1 e f json.txt"
    for name in ("README", "json", *(f"test.{suffix}" for suffix in suffixes.split())):
        Path(name).write_text("你好\nHello\n", "utf-8")
        assert run_cli("translate", "-i", name).out == "Translated\n译文\n"


def test_format_option_selects_a_reader_for_any_file_or_stdin(run_cli, run_cli_expecting_error, monkeypatch):
    Path("page.xhtml").write_text("<p>你好</p>", "utf-8")
    assert run_cli("translate", "-i", "page.xhtml", "--format", "html").out == "<p>Translated</p>"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("# 你好\n".encode())))
    assert run_cli("translate", "--format", "markdown").out == "# Translated\n"
    assert "text arguments" in run_cli_expecting_error("translate", "--format", "html", "你好")
    assert "plain text" in run_cli_expecting_error("translate", "-i", "page.xhtml", "--format", "html", "--json")


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize(
    ("passages", "quotation", "translation"),
    [
        (CHINESE, "This one is longer than both of the others.", "Translated"),
        (ENGLISH, "这一句比另外两句都长。", "译文"),
    ],
)
def test_document_has_one_direction(translate_text, name, passages, quotation, translation):
    def render_document(*texts):
        return "".join(map(TEMPLATES[name].format, texts))

    assert translate_text(name, render_document(quotation, *passages)) == render_document(
        quotation, translation, translation
    )


def test_code_and_short_labels_do_not_decide_the_direction(translate_text):
    prefix = "- Home\n- Blog\n- FAQ\n\n```\n" + "print the result\n" * 50 + "```\n\n"
    assert translate_text("a.md", prefix + "这是一篇关于机器翻译的中文文章。") == prefix + "Translated"


def test_explicit_target_overrides_the_main_language(translate_text):
    assert translate_text("a.md", "你好。\n\n再见。\n\nHello.", to="zh") == "你好。\n\n再见。\n\n译文"


def test_unidirectional_model_determines_the_direction(run_cli, translator):
    translator.model_directory = SimpleNamespace(config=SimpleNamespace(targets=("en",)))
    Path("a.md").write_text("Hello.\n\nGoodbye.\n\n你好。", "utf-8")
    assert run_cli("translate", "-i", "a.md").out == "Hello.\n\nGoodbye.\n\nTranslated"


def test_translated_po_entries_count_for_the_direction(translate_text):
    catalog = "".join(f'msgid "{zh}"\nmsgstr "{en}"\n\n' for zh, en in zip(CHINESE, ENGLISH, strict=True))
    assert translate_text("a.po", catalog + 'msgid "OK"\nmsgstr ""').endswith('msgstr "OK"')


@pytest.mark.parametrize(
    ("language", "to", "expected"),
    [
        ("", None, "译文"),
        ("LANGUAGE", "zh-Hant", "譯文"),
        ("zh_CN", None, "译文"),
        ("zh_CN", "zh-Hans", "译文"),
        ("zh", "zh-TW", "譯文"),
        ("zh_TW", None, "譯文"),
        ("zh_TW.UTF-8", "zh", "譯文"),
        ("zh_Hant", "zh-HK", "譯文"),
        ("en_GB", None, "Open"),
        ("en@quot", "en", "Open"),
    ],
)
def test_po_language_header_sets_the_target(translate_text, language, to, expected):
    assert translate_text("a.po", make_catalog(language), to).endswith(f'msgstr "{expected}"\n')


@pytest.mark.parametrize(
    ("language", "to", "cause"),
    [
        ("de", None, "only Chinese and English"),
        ("pt_BR", "zh", "only Chinese and English"),
        ("ja", "en", "only Chinese and English"),
        ("zh_CN", "en", "contradicts (--to |`to=')en"),
        ("en", "zh", "contradicts (--to |`to=')zh"),
        ("zh_CN", "zh-Hant", "contradicts (--to |`to=')zh-Hant"),
        ("zh_TW", "zh-CN", "contradicts (--to |`to=')zh-CN"),
    ],
)
def test_unsupported_or_conflicting_po_language_header_is_rejected(translate_text, language, to, cause):
    with pytest.raises(UserError, match=f"`Language: {language}`.*{cause}"):
        translate_text("a.po", make_catalog(language), to)
