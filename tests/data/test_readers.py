import gzip
import io
import json
import re
import zipfile

import openpyxl
import pytest

from keras_nmt.cli.messages import format_flag
from keras_nmt.data.readers import Pair, read_corpora, sources
from keras_nmt.errors import UserError
from keras_nmt.files import MAX_LINE_CHARACTERS

PAIRS = [
    ("灯还亮着。", "The lamp is still on."),
    ("谁拿了我的尺子？", "Who took my ruler?"),
    ("把梨洗一洗。", "Rinse the pears."),
]


def format_pairs(template, separator="\n"):
    return separator.join(template.format(zh=zh, en=en, n=n) for n, (zh, en) in enumerate(PAIRS, 1)) + "\n"


def make_tmx(units, prolog=""):
    return f'{prolog}<tmx version="1.4"><header/><body>\n{units}</body></tmx>'


def make_tmx_unit(zh, en):
    return f'<tu><tuv xml:lang="EN-US"><seg>{en}</seg></tuv><tuv lang="zh_CN"><seg>{zh}</seg></tuv></tu>'


def make_xliff(units, version="1.2"):
    return f'<xliff xmlns="urn:oasis:names:tc:xliff:document:{version}"><file>\n{units}</file></xliff>'


def make_workbook(**sheets):
    excel_workbook = openpyxl.Workbook()
    excel_workbook.remove(excel_workbook.active)
    for title, rows in sheets.items():
        sheet = excel_workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    excel_workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def make_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_aligned_files(name, template, prefix="", suffix=""):
    return {
        name.format(side): prefix + format_pairs(template.replace("TEXT", f"{{{side}}}")) + suffix
        for side in ("en", "zh")
    }


@pytest.fixture
def read_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_and_read(files, **options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_corpora(list(files), **options))

    return write_and_read


def get_texts(pairs):
    return [(pair.zh, pair.en) for pair in pairs]


def raises_with_flag(pattern):
    """Expect a UserError that matches `pattern` as a command prints it."""
    return pytest.raises(UserError, check=lambda error: bool(re.search(pattern, error.message.render(format_flag))))


TSV = format_pairs("{zh}\t{en}")
RECORDS = [{"id": f"s{n}", "english": en, "chinese": zh} for n, (zh, en) in enumerate(PAIRS)]
SEGMENT = '<seg id="{n}">TEXT</seg>'
PLAIN_FILES = make_aligned_files("a.{}", "TEXT")
TALK_FILES = make_aligned_files("train.tags.zh-en.{}", "TEXT", '<doc docid="1">\n <title>Pears</title>\n', "</doc>\n")
TEXT_FORMATS = {
    "aligned": PLAIN_FILES,
    "tsv": {"a.tsv": TSV},
    "txt": {"cmn.txt": format_pairs("{en}\t{zh}\tCC-BY 2.0 (France) Attribution: someone #{n}")},
    "csv": {"a.csv": "zh,en\n" + format_pairs('{zh},"{en}"')},
    "json": {"a.json": json.dumps(RECORDS, ensure_ascii=False, indent=1)},
    "jsonl": {"a.jsonl": format_pairs('{{"id": {n}, "translation": {{"en": "{en}", "zh": "{zh}"}}}}')},
    "tmx": {"a.tmx": make_tmx(format_pairs(make_tmx_unit("{zh}", "{en}")))},
    "xliff 1.2": {
        "a.xlf": make_xliff(format_pairs("<trans-unit><source>{en}</source><target>{zh}</target></trans-unit>"))
    },
    "xliff 2": {
        "a.xliff": make_xliff(
            f"<unit>{format_pairs('<segment><source>{zh}</source><target>{en}</target></segment>')}</unit>", "2.0"
        )
    },
    "po": {"a.po": 'msgid ""\nmsgstr "Language: zh\\n"\n\n' + format_pairs('msgid "{en}"\nmsgstr "{zh}"\n')},
    "iwslt": make_aligned_files("dev.{}.xml", SEGMENT, "<mteval><doc><title>Pears</title>\n", "</doc></mteval>"),
    "train.tags": TALK_FILES,
    "sgml": make_aligned_files("test.{}.sgm", SEGMENT, "<srcset setid=news>\n<DOC>\n<p>\n", "</DOC></srcset>"),
}
parametrize_text_formats = pytest.mark.parametrize("files", TEXT_FORMATS.values(), ids=TEXT_FORMATS)


@parametrize_text_formats
def test_read_corpora_reads_each_format_in_either_file_order(read_files, files):
    assert get_texts(read_files(files)) == get_texts(read_files(dict(reversed(files.items())))) == PAIRS


@parametrize_text_formats
def test_read_corpora_reads_gzip_with_upper_case_extension(read_files, files):
    assert (
        get_texts(read_files({f"{n}.gz".upper(): gzip.compress(text.encode()) for n, text in files.items()})) == PAIRS
    )


@parametrize_text_formats
def test_read_corpora_ignores_bom_and_crlf(read_files, files):
    assert get_texts(read_files({name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()})) == PAIRS


@parametrize_text_formats
@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_read_corpora_requires_encoding_for_non_utf8_files(read_files, files, encoding):
    encoded = {name: text.encode(encoding) for name, text in files.items()}
    assert get_texts(read_files(encoded, encoding=encoding)) == PAIRS
    is_xml = next(iter(files)).endswith((".xml", ".tmx", ".xlf", ".xliff"))
    if encoding == "gbk" or not is_xml:  # XML parsers recognise UTF-16
        with raises_with_flag("--encoding") as error:
            read_files(encoded)
        assert any(name in str(error.value) for name in files)


@pytest.mark.parametrize("name", ["aligned", "tsv", "txt", "csv", "jsonl", "po", "train.tags", "sgml"])
@pytest.mark.parametrize("separator", ["\r", "\u2028", "\x85"])
def test_read_corpora_splits_records_only_at_lf(read_files, name, separator):
    files = {file: text.replace("还亮", f"还{separator}亮") for file, text in TEXT_FORMATS[name].items()}
    assert get_texts(read_files(files)) == [(f"灯还{separator}亮着。", PAIRS[0][1]), *PAIRS[1:]]


LAYOUTS = {
    "english first.tsv": format_pairs("{en}\t{zh}"),
    "header.tsv": "English\t简体中文\n" + TSV,
    "unfamiliar header.tsv": "left\tright\n" + TSV,
    "chinese header.tsv": "原文\t译文\n" + TSV,
    "title.tsv": "厨房用语 Kitchen phrases\n\n" + TSV + "\n\n",
    "title and header.txt": "Phrases, second draft.\nzh\ten\n" + TSV,
    "identifiers.tsv": format_pairs("{n}\ts-{n}\t{zh}\thome\t{en}\thttps://example.com/{n}"),
    "named among others.tsv": "fr\ten\tzh\n" + format_pairs("Phrase numéro {n}\t{en}\t{zh}"),
    "japanese.tsv": format_pairs("例文の{n}番です。\t{en}\t{zh}"),
    "notes.tsv": "source\ttarget\tnote\n" + format_pairs("{en}\t{zh}\tchecked on day {n}"),
    "all quoted.tsv": format_pairs('"{zh}"\t"{en}"'),
    "semicolons.csv": "Phrases;;\nExported, by me;today;\n;;\nid;zh;en\n" + format_pairs("{n};{zh};{en}"),
    "hint.csv": "sep=;\n" + format_pairs("{en};{zh}"),
    "bilingual title.csv": "Phrases, 第二版\nzh,en\n" + format_pairs("{zh},{en}"),
    "joined.tsv": format_pairs("zh\ten\n{zh}\t{en}"),
    "tabs.csv": TSV,
    "lines.json": format_pairs('{{"source": "{en}", "target": "{zh}"}}'),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "arrays.json": json.dumps(PAIRS),
    "lists.json": json.dumps({"zh": [zh for zh, _ in PAIRS], "en": [en for _, en in PAIRS]}),
    "titled.xlsx": make_workbook(one=[["Phrases"], [], [None, "中文", "英文"], *[[1, *pair] for pair in PAIRS]]),
    "two sheets.xlsx": make_workbook(one=PAIRS[:1], two=[pair[::-1] for pair in PAIRS[1:]]),
    "opus.txt.zip": make_zip({"README": "About", "a.ids": "1", "a.xml": "<cesAlign/>", **PLAIN_FILES}),
    "iwslt.zip": make_zip({"train.en": "More English.", **TALK_FILES, **TEXT_FORMATS["iwslt"]}),
    "table.zip": make_zip({"_about.txt": "About", "cmn.txt": TSV}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_read_corpora_gives_same_pairs_for_each_layout(read_files, name):
    assert get_texts(read_files({name: LAYOUTS[name]})) == PAIRS


@pytest.mark.parametrize(
    "first_pair",
    [
        ("中文", "Chinese"),
        ("英语", "English"),
        ("OK", "OK"),
        ("目标", "target"),
        ("2031年", "2031"),
        ("", "Tea"),
    ],
)
def test_header_detection_keeps_first_pair(read_files, first_pair):
    assert get_texts(read_files({"a.tsv": "\t".join(first_pair) + "\n" + TSV})) == [first_pair, *PAIRS]


def test_header_detection_ignores_repeated_language_codes(read_files):
    assert get_texts(read_files({"a.tsv": "cmn\t茶\teng\ttea\ncmn\t米\teng\trice\n"})) == [
        ("茶", "tea"),
        ("米", "rice"),
    ]


def test_read_corpora_concatenates_files_and_records_line_numbers(read_files):
    pairs = read_files({"a.tsv": "zh\ten\n\n" + TSV, **TALK_FILES, **TEXT_FORMATS["tmx"]})
    assert get_texts(pairs) == PAIRS * 3
    assert pairs[::3] == [
        Pair(*PAIRS[0], "a.tsv", 3),
        Pair(*PAIRS[0], "train.tags.zh-en.zh", 3),
        Pair(*PAIRS[0], "a.tmx", 2),
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"a.zh": "茶\n水\n米\n", "a.en": "tea\n\nrice\n\n"},
        {"a.tsv": "茶\ttea\n水\n米\trice"},
        {"a.jsonl": '{"zh": "茶", "en": "tea"}\n{"zh": "水", "en": null}\n{"en": "rice", "zh": "米"}'},
        {"a.xlsx": make_workbook(one=[["茶", "tea"], ["水"], ["米", "rice"]])},
        {
            "a.tmx": make_tmx(
                make_tmx_unit("茶", "tea")
                + make_tmx_unit("水", "water").replace("EN-US", "fr")
                + make_tmx_unit("米", "rice")
            )
        },
    ],
)
def test_missing_side_is_blank_and_preserves_alignment(read_files, files):
    assert get_texts(read_files(files)) == [("茶", "tea"), ("水", ""), ("米", "rice")]


def test_read_tsv_unquotes_only_escaped_cells(read_files):
    rows = '"走吧\t"Off we go\n"好。"\t"Fine."\n他说好\t"He said ""fine"""\n'
    expected = [('"走吧', '"Off we go'), ('"好。"', '"Fine."'), ("他说好", 'He said "fine"')]
    assert get_texts(read_files({"a.tsv": rows + TSV})) == expected + PAIRS


def test_read_csv_keeps_quoted_delimiters_and_newlines(read_files):
    pairs = read_files({"a.csv": '好，走吧;Well, then, go\n"一\n二";"one;\ntwo"\n茶;tea\n'})
    assert get_texts(pairs) == [("好，走吧", "Well, then, go"), ("一\n二", "one;\ntwo"), ("茶", "tea")]
    assert [pair.line for pair in pairs] == [1, 2, 5]


def test_skipped_cells_and_sheets_log_warnings(read_files, caplog):
    read_files({"a.tsv": TSV + "好\tWell\tthen\n", "a.xlsx": make_workbook(about=[["Made at home"]], pairs=PAIRS)})
    read_files({"b.tsv": "left\tright\n" + TSV})
    messages = caplog.text
    assert "b.tsv, line 1: read as a header" in messages
    assert "a.tsv, line 4" in messages and "a.xlsx[about]" in messages


@pytest.mark.parametrize("columns", ["1,3", "Text, FINAL", "1,final"])
def test_columns_disambiguate_table(read_files, columns):
    files = {"a.tsv": "text\tdraft\tfinal\n" + format_pairs("{zh}\tRough try {n}\t{en}")}
    with raises_with_flag(r"a\.tsv.*draft.*final.*--columns ZH,EN"):
        read_files(files)
    assert get_texts(read_files(files, columns=columns)) == PAIRS


def test_columns_select_json_keys_and_file_order(read_files):
    assert get_texts(read_files({"a.json": '{"a": "tea", "b": "cha"}'}, columns="b,a")) == [("cha", "tea")]
    assert get_texts(read_files({"a.txt": "tea", "b.txt": "cha"}, columns="2,1")) == [("cha", "tea")]


@pytest.mark.parametrize("columns", ["1", "1,1", "0,1", "1,3", "zh,en", "1,2,3", ""])
def test_read_corpora_rejects_invalid_columns(read_files, columns):
    with raises_with_flag("--columns"):
        read_files({"a.tsv": TSV}, columns=columns)


def test_read_xliff_strips_inline_markup(read_files):
    units = (
        '<trans-unit translate="no"><source><ph>&lt;p&gt;</ph></source></trans-unit>'
        "<trans-unit><source>Tea <bpt>&lt;b&gt;</bpt>&amp;<ept>&lt;/b&gt;</ept> <g>rice</g></source>"
        "<target><mrk>茶<!-- check -->和米</mrk></target></trans-unit>"
        "<trans-unit><source>Water</source><alt-trans><target>火</target></alt-trans></trans-unit>"
    )
    assert get_texts(read_files({"a.xlf": make_xliff(units)})) == [("茶和米", "Tea & rice"), ("", "Water")]


def test_read_po_handles_plural_fuzzy_and_obsolete_entries(read_files):
    catalog = (
        'msgid "a pear"\nmsgid_plural "pears"\nmsgstr[0] ""\n"梨"\n\n'
        '#, fuzzy\nmsgid "water"\nmsgstr "火"\n\nmsgid "rice"\nmsgstr ""\n\n#~ msgid "tea"\n#~ msgstr "茶"\n'
    )
    assert get_texts(read_files({"a.po": catalog})) == [("梨", "a pear"), ("", "water"), ("", "rice")]


def test_sgml_and_talks_keep_text_that_looks_like_markup(read_files):
    files = {"zh.sgm": "<seg>按<Enter>键</seg>", "en.sgm": "<seg>R&D &amp; 1 < 2</seg>"}
    assert get_texts(read_files(files)) == [("按<Enter>键", "R&D & 1 < 2")]
    files = {"train.tags.zh": "<url>u</url>\n<红楼梦>很长\n", "train.tags.en": "It is long\n<url>u</url>\n"}
    assert get_texts(read_files(files)) == [("<红楼梦>很长", "It is long")]


def test_xml_follows_its_declared_encoding_and_small_entities(read_files):
    prolog = '<?xml version="1.0" encoding="GBK"?><!DOCTYPE tmx SYSTEM "tmx14.dtd" [<!ENTITY t "tea">]>'
    assert get_texts(read_files({"a.tmx": make_tmx(make_tmx_unit("茶", "&t;"), prolog).encode("gbk")})) == [
        ("茶", "tea")
    ]


def test_read_json_accepts_long_line_and_lone_surrogate(read_files):
    records = [{"zh": "茶\ud83d", "en": "tea", "padding": [" " * MAX_LINE_CHARACTERS]}]
    assert get_texts(read_files({"a.json": json.dumps(records)})) == [("茶\ufffd", "tea")]


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
INVALID_INPUTS = [
    ({"a.zh": "一\n二\n三\n", "a.en": "one\ntwo\n"}, r"a\.zh has 3 .* a\.en has 2"),
    ({"a.zh": "", "a.en": "one\ntwo\n"}, r"a\.zh has 0 .* a\.en has 2"),
    ({"a.zh": "一\n"}, "next to it"),
    ({"a.zh": "一\n", "a.tsv": TSV, "a.en": "one\n"}, "next to it"),
    ({"a.de": "eins\n", "a.en": "one\n"}, "one Chinese and one English"),
    ({"a.ru": "один\n", "a.zh": "一\n"}, "one Chinese and one English"),
    ({"a.tsv": "eins\tone\n"}, "no column looks Chinese"),
    ({"a.tsv": "Guten Morgen.\tGood morning.\n"}, "no column looks Chinese"),
    ({"a.tsv": "一。\n二。\n"}, "no column looks English"),
    ({"a.tsv": format_pairs("{zh}\tCC-BY 2.0, writer {n}")}, "no column looks English"),
    ({"a.tsv": TSV, "b.csv": "zh,en\n"}, r"b\.csv holds no pairs"),
    ({"a.json": ""}, "no pairs"),
    ({"a.tsv": TSV.replace("\n", "\r")}, "CR alone"),
    ({"a.tmx": make_tmx(make_tmx_unit("eins", "one").replace("zh_CN", "de"))}, "languages are EN-US, de"),
    ({"a.po": 'msgid "one"\nmsgstr "eins"\n'}, "Chinese"),
    ({"a.po": 'msgid "one"\nmsgstr ""\n'}, "nothing in it is translated"),
    ({"a.po": 'msgid "one"\nnonsense\n'}, "line 2"),
    ({"a.csv": '茶,tea\n水,"water\n米,rice\n'}, "line 2"),
    ({"a.jsonl": '{"zh": "茶", "en": "tea"}\n' * 2 + '{"zh": '}, "line 3: broken JSON"),
    ({"a.jsonl": '{"zh": "茶", "en": "tea"}\n{"zh": '}, "line 2: broken JSON"),
    ({"a.json": "[1, 2]"}, "not an object"),
    ({"a.json": '{"zh": ["茶", "水"], "en": ["tea"]}'}, "differ in length"),
    ({"a.json": "[" * 100_000}, "too deeply"),
    ({"a.tmx": make_tmx(make_tmx_unit("茶", "tea"))[:-9]}, "broken XML"),
    ({"a.tmx": ""}, "broken XML"),
    ({"a.tmx": make_tmx(make_tmx_unit("茶", "&e9;"), f'<!DOCTYPE tmx [<!ENTITY e0 "tea">{ENTITIES}]>')}, "limit"),
    ({"a.xml": "<html/>"}, "<html>"),
    ({"zh.sgm": "<seg>茶</seg>", "en.sgm": "<seg>tea"}, "not closed"),
    ({"a.xlsx": TSV}, "workbook"),
    ({"a.xlsx": make_zip(PLAIN_FILES)}, "workbook"),
    ({"a.xls": TSV}, "Save it as"),
    ({"a.tgz": TSV}, "Unpack it"),
    ({"a.zip": make_zip(PLAIN_FILES)[:-30]}, "cannot be unpacked"),
    ({"a.zip": make_zip({"README": "About"})}, "no corpus"),
    ({"a.zip": make_zip({"b.zh": "茶"}), "b.en": "tea"}, "next to it"),
    ({"a.tsv.gz": TSV}, "cannot be unpacked"),
    ({"a.tsv.gz": gzip.compress(TSV.encode())[:-12]}, "cannot be unpacked"),
]


@pytest.mark.parametrize(("files", "cause"), INVALID_INPUTS, ids=[cause for _, cause in INVALID_INPUTS])
def test_invalid_input_raises_one_line_error_with_file_name(read_files, files, cause):
    with pytest.raises(UserError, match=cause) as error:
        read_files(files)
    assert any(name in str(error.value) for name in files)
    assert "\n" not in str(error.value)


def test_read_corpora_rejects_missing_file_and_directory(tmp_path):
    for path, cause in ((tmp_path / "a.tsv", "does not exist"), (tmp_path, "directory")):
        with pytest.raises(UserError, match=cause):
            list(read_corpora([path]))


def test_xml_does_not_read_other_files(read_files, tmp_path):
    (tmp_path / "other.txt").write_text("tea")
    prolog = f'<!DOCTYPE tmx [<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(UserError, match="other"):
        read_files({"a.tmx": make_tmx(make_tmx_unit("茶", "&other;"), prolog)})


@pytest.mark.parametrize("name", ["a.tsv.gz", "a.zip", "a.xlsx"])
def test_archive_over_compression_ratio_is_rejected(read_files, monkeypatch, name):
    monkeypatch.setattr(sources, "ALWAYS_ALLOWED_BYTES", 100_000)
    blank = b"\n" * 1_000_000
    with pytest.raises(UserError, match="limit of 100 times"):
        read_files({name: gzip.compress(blank) if name.endswith(".gz") else make_zip({"a.tsv": blank})})


@pytest.mark.parametrize("name", ["aligned", "tsv", "csv", "jsonl"])
def test_read_corpora_streams_pairs_lazily(tmp_path, name):
    for file, text in TEXT_FORMATS[name].items():
        (tmp_path / file).write_bytes(text.encode() * 2000 + b"\xff")
    pairs = read_corpora(list(tmp_path.iterdir()))
    assert next(pairs)[:2] == PAIRS[0]
    with raises_with_flag("--encoding"):
        list(pairs)
