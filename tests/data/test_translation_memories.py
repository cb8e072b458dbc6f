"""TMX, XLIFF and PO: segments, states, inline elements, invalid characters and encodings."""

import json

import pytest
import yaml

from keras_nmt.config import DataConfig, build_config, migrate_settings
from keras_nmt.data.corpus import load_corpus, read_held_out
from keras_nmt.data.readers import read_corpora, xml_elements
from keras_nmt.errors import UserError
from keras_nmt.models.model_directory import ModelDirectory

TEA, DOOR = ("请喝茶。", "Have some tea."), ("打开门。", "Open the door.")


def make_tmx(pairs, prolog=""):
    unit = '<tu><tuv xml:lang="zh"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>\n'
    return f"{prolog}<tmx><body>\n{''.join(unit.format(*pair) for pair in pairs)}</body></tmx>"


def make_unit(zh, en, attributes=""):
    return f"<trans-unit><source>{en}</source><target {attributes}>{zh}</target></trans-unit>\n"


def wrap_units(units, prolog=""):
    return f'{prolog}<xliff xmlns:sdl="urn:sdl" xmlns:mq="MQXliff"><file>{units}</file></xliff>'


def make_xliff(pairs, prolog=""):
    return wrap_units("".join(make_unit(*pair) for pair in pairs), prolog)


def make_marks(texts):
    return " ".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in texts.items())


def make_segmented_unit(targets, extension=""):
    sources = make_marks({1: TEA[1], 2: DOOR[1]})
    return (
        f"<trans-unit><source>{TEA[1]} {DOOR[1]}</source><seg-source><g>{sources}</g></seg-source>"
        f"<target><g>{make_marks(targets)}</g></target>{extension}</trans-unit>"
    )


@pytest.fixture
def read_pairs(tmp_path):
    def write_and_read(content, name="a.xml", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [pair[:2] for pair in read_corpora([tmp_path / name], **options)]

    return write_and_read


parametrize_xml_formats = pytest.mark.parametrize("make_document", [make_tmx, make_xliff])
DRAFT = '<sdl:seg-defs><sdl:seg id="1" conf="Translated"/><sdl:seg id="2" conf="Draft"/></sdl:seg-defs>'


@pytest.mark.parametrize(
    ("targets", "extension", "expected"),
    [
        ({2: DOOR[0], 1: TEA[0]}, "", DOOR),
        ({1: TEA[0], 2: '打开<mrk mtype="x-sdl-deleted">窗</mrk><mrk mtype="x-sdl-added">门</mrk>。'}, "", DOOR),
        ({1: TEA[0], 2: ""}, "", ("", DOOR[1])),
        ({1: TEA[0]}, "", ("", DOOR[1])),
        ({1: TEA[0], 2: "打开窗。"}, DRAFT, ("", DOOR[1])),
    ],
)
def test_segments_are_paired_by_id(read_pairs, targets, extension, expected):
    assert read_pairs(wrap_units(make_segmented_unit(targets, extension)), "a.sdlxliff") == [TEA, expected]


@pytest.mark.parametrize(
    ("unit", "is_finished"),
    [
        *((make_unit(*DOOR, f'state="{state}"'), False) for state in ("new", "needs-translation", "needs-l10n")),
        *((make_unit(*DOOR, f'state="{state}"'), True) for state in ("final", "needs-review-translation")),
        (make_unit(*DOOR, 'state="needs-review-translation" state-qualifier="fuzzy-match"'), False),
        (make_unit(*DOOR, 'state="translated" state-qualifier="fuzzy-match"'), True),
        (make_unit(*DOOR).replace("<trans-unit", '<trans-unit mq:status="PartiallyEdited"'), False),
        *(
            (f"<unit><segment {state}><source>{DOOR[1]}</source><target>{DOOR[0]}</target></segment></unit>", expected)
            for state, expected in (('state="initial"', False), ('state="reviewed"', True), ("", True))
        ),
    ],
)
def test_an_unfinished_target_is_blank(read_pairs, unit, is_finished):
    assert read_pairs(wrap_units(make_unit(*TEA) + unit)) == [TEA, DOOR if is_finished else ("", DOOR[1])]


def test_translate_no_is_inherited(read_pairs):
    assert read_pairs(wrap_units(f'<group translate="no">{make_unit(*DOOR)}</group>{make_unit(*TEA)}')) == [TEA]


@parametrize_xml_formats
@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (("打开<ph/>门。", "Open the<ph>&lt;br/&gt;</ph>door."), DOOR),
        (("<x/>打开门<x/>。", "<x/>Open<x/><x/>the <x/>door<x/>."), DOOR),
        (("打开<ph>{1}</ph>门。", "Open the<ph>{1}</ph>door."), DOOR),
        (("打开门。", "Open<ept>&lt;/p&gt;</ept>the <g>d</g>o<ph>&lt;b&gt;</ph>o<bpt>b</bpt>r."), DOOR),
        (("好。<x/>走。", "Fine.<x/>Go."), ("好。走。", "Fine. Go.")),
        (("删除<ph>{0}</ph>项", 'Delete <x equiv-text="{0}"/> items'), ("删除{0}项", "Delete {0} items")),
    ],
)
def test_inline_elements_become_spaces_or_variables(read_pairs, make_document, pair, expected):
    assert read_pairs(make_document([pair])) == [expected]


@pytest.mark.parametrize(
    ("singular", "plural", "forms", "expected"),
    [
        ("One file", "%d files", ["%d 个文件"], [("%d 个文件", "%d files")]),
        ("{n} file", "{n} files", ["{n} 个文件"] * 2, [("{n} 个文件", "{n} files")]),
        ("One file", "%d files", ["一个文件"], [("一个文件", "One file")]),
        ("This file", "These files", ["这些文件"], [("这些文件", "These files")]),
        ("One file", "%d files", ["一个文件", "%d 个文件"], [("一个文件", "One file"), ("%d 个文件", "%d files")]),
        ("一个文件", "%d 个文件", ["One file", ""], [("一个文件", "One file"), ("%d 个文件", "")]),
    ],
)
def test_read_po_pairs_plural_forms(read_pairs, singular, plural, forms, expected):
    entry = f'msgid "{singular}"\nmsgid_plural "{plural}"\n'
    entry += "".join(f'msgstr[{index}] "{form}"\n' for index, form in enumerate(forms))
    assert read_pairs(entry, "a.po") == expected
    pairs = read_pairs(f"{entry}\n#, c-format, fuzzy\n{entry}", "a.po")
    assert [all(pair) for pair in pairs[len(expected) :]] == [False] * len(expected)


def test_read_po_rejects_truncated_string(read_pairs):
    with pytest.raises(UserError, match="line 2: a string is not closed"):
        read_pairs('msgid "Open the door."\nmsgstr "打开', "a.po")


@parametrize_xml_formats
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_an_invalid_character_drops_one_unit(tmp_path, caplog, make_document, encoding):
    invalid = ["&#xB;", "&#0;", "&#x1f;", "&#xD83D;", "&#65535;", "&#x110000;", "\x0b", "\x00", "\x1b"]
    invalid += ["\uffff"] * (encoding != "gb18030")
    pairs = [TEA, *((DOOR[0], f"Open{character} it.") for character in invalid), (DOOR[0], "Open&#x9;it&#46;")]
    path = tmp_path / "a.xml"
    path.write_bytes(make_document(pairs, f'<?xml version="1.0" encoding="{encoding}"?>').encode(encoding))
    corpus = load_corpus(DataConfig(train=[str(path)]))
    assert [pair[:2] for pair in corpus.train] == [TEA, (DOOR[0], "Open it.")]
    assert corpus.get_counts()["dropped"]["garbled"] == len(invalid)
    assert len(read_held_out([str(path)])) == 2
    assert f"left out {len(invalid)} of {len(pairs)} pairs" in caplog.text


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 5, 7])
def test_xml_parsing_is_independent_of_chunk_size(read_pairs, monkeypatch, chunk_size):
    document = make_tmx([("茶，&#xB;\uffff", "R&amp;D&#0011;&#x41;"), TEA])
    expected = read_pairs(document)
    monkeypatch.setattr(xml_elements, "_CHUNK_SIZE", chunk_size)
    assert read_pairs(document) == expected == [("茶，\ufdef\ufdef", "R&D\ufdefA"), TEA]


@parametrize_xml_formats
def test_read_corpora_rejects_malformed_xml(read_pairs, make_document):
    document = make_document([TEA, ("门&#xB;", "Door"), DOOR])
    malformed = [document[:length] for length in range(len(document))]
    malformed += [document * 2, *(document.replace("Door", text) for text in ("R&D", "<b>Door", "1 < 2"))]
    malformed.append(make_document([(DOOR[0], "Open&nbsp;it.")], '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'))
    for content in malformed:
        with pytest.raises(UserError, match="broken XML"):
            read_pairs(content)


@pytest.mark.parametrize("option", ["utf-8", "UTF-8", "utf8"])
@pytest.mark.parametrize("declared", ["ISO-8859-1", "GBK", "UTF-16"])
def test_an_explicit_encoding_overrides_the_declaration(read_pairs, option, declared):
    assert read_pairs(make_tmx([TEA], f'<?xml version="1.0" encoding="{declared}"?>'), encoding=option) == [TEA]


def test_prepare_distinguishes_an_explicit_encoding_from_the_default(
    run_cli, run_cli_expecting_error, tmp_path, starter_pairs
):
    path = tmp_path / "a.tmx"
    path.write_bytes(make_tmx(starter_pairs[:30], '<?xml version="1.0" encoding="GBK"?>').encode("gbk"))
    assert json.loads(run_cli("prepare", "--data", path, "--out", tmp_path / "a", "--json").out)["read"] == 30
    assert "is not utf-8 text" in run_cli_expecting_error(
        "prepare", "--data", path, "--out", tmp_path / "b", "--encoding", "utf-8"
    )


def test_a_stored_utf8_setting_is_the_default(repository_root):
    directory = repository_root / "tests/stored/version2_transformer"
    data = ModelDirectory.open(directory).config.data
    assert (data.encoding, data.reader_version) == (None, 1)
    settings = yaml.safe_load((directory / "config.yaml").read_bytes())
    data = build_config(migrate_settings(settings, same_run=False)).data
    assert (data.encoding, data.reader_version) == (None, 2)
    assert migrate_settings(settings | {"format_version": 3}, same_run=True)["data"]["encoding"] == "utf-8"


def test_reader_version_1_keeps_the_fingerprint_of_a_stored_run(tmp_path):
    files = {
        "a.sdlxliff": wrap_units(make_segmented_unit({1: TEA[0], 2: ""}) + make_unit("好。", "Fine.", 'state="new"')),
        "a.tmx": make_tmx([(DOOR[0], "Open the<ph/>door.")]),
        "a.po": 'msgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] "%d 个文件"\n',
        "a.csv": "zh,de\n你好。,Hallo.\n水。,Wasser.\n好吧,Na, gut\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content, "utf-8")
    corpus = load_corpus(DataConfig(train=[str(tmp_path / name) for name in files], reader_version=1))
    # As 0.2.0 computed it.
    assert corpus.fingerprint == "e6a35f86b99802c16fcfa5886201503f70cfc03ccb7d2dba17c8c8230e095cd2"
