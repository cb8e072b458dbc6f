"""Corpora in a third language, and files whose pairs could be misaligned."""

import json
import zipfile

import openpyxl
import pytest

from keras_nmt.data.readers import read_corpora
from keras_nmt.data.readers.language_detection import looks_like_other_language
from keras_nmt.errors import UserError

TEA = ("茶。", "Tea.")
GERMAN = ["Das ist nicht der Zug.", "Ich habe eine Katze und sie ist alt.", "Wir gehen mit den Kindern."]


@pytest.fixture
def read_pairs(tmp_path):
    def read_files(files, **options):
        for name, content in files.items():
            if content is not None:
                (tmp_path / name).write_text(content, "utf-8")
        return [pair[:2] for pair in read_corpora([tmp_path / name for name in files], **options)]

    return read_files


def make_xliff_file(source_tag, target_tag, source, target):
    unit = f"<trans-unit><source>{source}</source><target>{target}</target></trans-unit>"
    return f'<file source-language="{source_tag}" target-language="{target_tag}">{unit}</file>'


def make_sgml(documents, attributes=""):
    body = "".join(f'<doc docid="{name}"><seg id="1">{text}</seg></doc>\n' for name, text in documents.items())
    return f"<refset {attributes}>\n{body}</refset>"


HEADERS = [
    "zh,de",
    "zh-CN,pt_BR",
    "text_zh,text_fr",
    "Chinese,German",
    "中文,德语",
    "中文,Deutsch",
    "source,es",
    "zh,id",
]
OTHER_LANGUAGES = [
    *({"a.csv": f"{header}\n茶。,Tee.\n"} for header in HEADERS),
    {"a.tsv": "de\tzh\turl\nTee.\t茶。\thttps://example.com/1\n"},
    {"a.tsv": "ja\ten\n茶\ttea\n"},
    {"a.tsv": "cmn\t茶\tdeu\tTee\ncmn\t米\tdeu\tReis\n"},
    {"a.tsv": "".join(f"句子。\t{text}\n" for text in GERMAN)},
    {"a.jsonl": json.dumps({"translation": {"zh": "茶。", "de": "Tee."}})},
    {"a.json": json.dumps({"zh": ["茶。"], "fra": ["Thé."]})},
    {"a.json": json.dumps([["zh", "de"], ["茶。", "Tee."]])},
    {"a.xlf": f"<xliff>{make_xliff_file('de-DE', 'zh-CN', 'Tee.', '茶。')}</xliff>"},
    {
        "a.xlf": '<xliff srcLang="zh" trgLang="fr"><unit>'
        "<segment><source>茶</source><target>Thé</target></segment></unit></xliff>"
    },
    {"a.po": 'msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "茶。"\nmsgstr "Tee."\n'},
    {"a.sgm": make_sgml({"d": "茶。"}), "b.sgm": make_sgml({"d": "Tee."}, 'srclang="any" trglang="de"')},
    *({zh: "茶。\n", other: "Tee.\n"} for zh, other in [("a.zh", "a.de"), ("zh.txt", "de.txt"), ("a.txt", "b.fr.txt")]),
    {"train.zh-de.zh": "茶。\n", "train.zh-de.de": "Tee.\n"},
    {"a.txt": "句子。\n" * 3, "b.txt": "\n".join(GERMAN)},
]


@pytest.mark.parametrize("files", OTHER_LANGUAGES)
def test_read_corpora_rejects_third_language(read_pairs, files):
    with pytest.raises(UserError, match=r"another language|not English|not look English|its languages are"):
        read_pairs(files)


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "zh,de,gloss\n茶。,Tee.,Tea.\n"},
        {"a.csv": "id,from,to\ns1,茶。,Tea.\n"},
        {"a.csv": "no,zh,en-IN\n1,茶。,Tea.\n"},
        {"a.csv": "Chinese,Text to use\n茶。,Tea.\n"},
        {"it.zh": "茶。\n", "it.en": "Tea.\n"},
        {"my.de.src": "茶。\n", "my.de.tgt": "Tea.\n"},
        {"a.st": "茶。\n", "a.tt": "Tea.\n"},
    ],
)
def test_read_corpora_detects_english_despite_ambiguous_names(read_pairs, files):
    assert read_pairs(files) == [TEA]


def test_header_detection_keeps_pair_that_contains_language_codes(read_pairs):
    assert read_pairs({"a.tsv": "英语老师李先生\tMr Li\n茶。\tTea.\n"}) == [("英语老师李先生", "Mr Li"), TEA]


def test_columns_override_the_header(read_pairs):
    assert read_pairs({"a.csv": "zh,de\n茶。,Tea.\n"}, columns="zh,de") == [TEA]


def test_no_part_of_the_starter_corpus_looks_like_another_language(starter_pairs):
    english = [en for _, en in starter_pairs]
    assert not any(looks_like_other_language(english[start : start + 20]) for start in range(0, len(english), 20))


def test_each_file_of_an_xliff_document_has_its_own_languages(read_pairs):
    files = [("de", "zh", "Tee.", "茶。"), ("en", "zh", "Tea.", "茶。"), ("zh", "en", "茶。", "Tea.")]
    document = f"<xliff>{''.join(make_xliff_file(*file) for file in files)}</xliff>"
    pairs = read_pairs({"a.xlf": document})
    assert [pair for pair in pairs if all(pair)] == [TEA, TEA]
    assert len(pairs) == 3


def test_a_sheet_in_a_third_language_is_skipped(read_pairs, tmp_path, caplog):
    workbook = openpyxl.Workbook()
    for code, text in (("de", "Tee."), ("en", "Tea.")):
        sheet = workbook.create_sheet(code)
        sheet.append(["zh", code]), sheet.append(["茶。", text])
    workbook.save(tmp_path / "a.xlsx")
    assert read_pairs({"a.xlsx": None}) == [TEA]
    assert "a.xlsx[de]" in caplog.text
    del workbook["en"]
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="another language"):
        read_pairs({"a.xlsx": None})


@pytest.mark.parametrize("suffix", ["sgm", "xml"])
def test_segments_are_paired_by_document_id(read_pairs, suffix):
    def read_files(english):
        return read_pairs({f"zh.{suffix}": make_sgml({"a": "茶。", "b": "米。"}), f"en.{suffix}": make_sgml(english)})

    assert (
        read_files({"b": "Rice.", "a": "Tea."}) == read_files({"x": "Tea.", "y": "Rice."}) == [TEA, ("米。", "Rice.")]
    )
    with pytest.raises(UserError, match="differ in their segment ids"):
        read_files({"b": "Rice.", "c": "Water."})


def test_row_split_by_unquoted_delimiter_has_blank_side(read_pairs):
    rows = "茶。,Tea.\n" * 3 + "好，走吧。,Well, let us go.\n米。,Rice.,checked\n"
    assert read_pairs({"a.csv": rows})[3:] == [("好，走吧。", ""), ("米。", "Rice.")]


def test_skipped_zip_member_logs_warning(read_pairs, tmp_path, caplog):
    members = {"a.zh": "茶。", "a.en": "Tea.", "a.ids": "1", "b.tsv": "米。\tRice.", "notes.txt": "Notes"}
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert read_pairs({"a.zip": None}) == [TEA, ("米。", "Rice.")]
    assert "notes.txt was not read" in caplog.text
