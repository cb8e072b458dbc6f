import cProfile
import random
import re
import subprocess
import sys
from pathlib import Path

import lxml.html
import polib
import pytest
from markdown_it import MarkdownIt

from keras_nmt.errors import UserError
from keras_nmt.translation.documents import is_document, markdown_rules, translate_document
from keras_nmt.translation.documents.markdown_inline import PARSER

PLACEHOLDER_PATTERN = re.compile("[\ue000-\uf8ff]")
MARKUP_TEXT = "# <b>a</b> & &amp; *b* _c_ | \"d\" 'e' --> [f](g) `h` \\ 50% {i} ~~j~~ !"


def translate_with(name, text, transform=str.upper, to=None):
    return translate_document(text, Path(name), lambda texts: [transform(text) for text in texts], to)


def record_batches(name, text, transform=str.upper):
    calls = []
    translate_document(text, Path(name), lambda texts: calls.append(texts) or list(map(transform, texts)))
    return [[PLACEHOLDER_PATTERN.sub("¤", text) for text in call] for call in calls]


def reverse_placeholders(text):
    placeholders = PLACEHOLDER_PATTERN.findall(text)
    return PLACEHOLDER_PATTERN.sub(lambda _: placeholders.pop(), text.upper())


def make_template_translator(template):
    """Return a translator that formats `template` with the placeholders of its input."""
    return lambda text: template.format(*PLACEHOLDER_PATTERN.findall(text))


def render_markdown(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


SRT = """\
7
00:00:01,000 --> 00:00:02,500 X1:10 X2:20
{\\an8}<font color="red">Hello</font> there

9
00:00:03,000 --> 00:00:04,000
- Are you coming?
<i>- No.</i>

10
00:00:05,000 --> 00:00:06,000

11
00:00:07,000 --> 00:00:08,000
42
"""
MARKDOWN = """\
---
title: kept
---
# Hello *there* {#kept}

Hello
=====

> [!NOTE]
> Hello `kept`,\x20\x20
> there [hello](kept.md "kept") and ![hello](kept.png)[^kept]

1. [x] Hello <kbd>kept</kbd> <https://kept.example> https://kept.example/a_b_
\t- there &copy; $kept*a*b$ [hello][kept]

| Hello | there \\| `kept` |
|:--|--:|
| there | there |

```kept
kept
```

    kept

<details class="kept"><summary>Hello</summary>
<!-- kept -->
</details>

<div translate="no">

kept

</div>

[kept]: https://kept.example "kept"
[^kept]: there
"""
HTML = """\
<!doctype html>
<html><head><title>Hello</title><meta name=description content='Hello'>
<style>kept { }</style><script>if (a<b) kept("<p>")</script></head>
<BODY class=kept><!-- kept -->
<p>
  Hello <a href="kept?a=1&amp;b" title="there">there</a>&nbsp;&copy; <code>kept <b>kept</b></code><br/>
  there <img src=kept alt="Hello"> {{ kept }}
<p translate="no">kept <span translate="yes">Hello</span> kept
<p>Hello <span class="notranslate" title="kept">kept</span> <b><i>there</b></i>
<pre>
 kept</pre><input value="kept" placeholder="Hello"><input type="submit" value="Hello">
<textarea placeholder="Hello">kept</textarea>
"""
PO = """\
# kept
msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\\n"

#: kept.py:1
msgid "Done"
msgstr ""
"完"
"成"

#, fuzzy
#~ msgid "Old"
#~ msgstr ""
"""


def uppercase_translatable_words(text):
    return re.sub(r"(?i)\b(hello|there|and|are you coming|no(?=\.))\b", lambda word: word[0].upper(), text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.srt", SRT), ("a.md", MARKDOWN), ("a.html", HTML), ("a.po", PO), ("a.md", "")]
)
def test_translate_document_changes_only_translatable_text(name, text, newline):
    text = text.replace("\n", newline)
    assert translate_with(name, text, str) == text
    assert translate_with(name, text) == uppercase_translatable_words(text)
    assert len(record_batches(name, text)) <= 1


def test_is_document_matches_suffixes_case_insensitively():
    assert all(is_document(Path(f"a.{suffix}")) for suffix in ("SRT", "md", "Markdown", "html", "htm", "po", "pot"))
    assert not is_document(Path("a.txt"))
    with pytest.raises(UserError, match=r"a\.txt"):
        translate_with("a.txt", "Hello")


def test_importing_the_package_loads_no_parser():
    code = "import sys, keras_nmt.translation.documents; sys.exit('markdown_it' in sys.modules)"
    subprocess.check_call([sys.executable, "-c", code], cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("name", "text", "expected_texts"),
    [
        ("a.srt", "1\n0:00:01,0 --> 0:00:02,0\nI am\r\nhere\n", ["I am here"]),
        ("a.srt", "1\n0:00:01,0 --> 0:00:02,0\n-我在，\n这里\n-好\n", ["我在，这里", "好"]),
        ("a.srt", "1\n0:00:01,0 --> 0:00:02,0\nA <i>well</i>-known man\n", ["A ¤well¤-known man"]),
        ("a.md", "> I am\n> **here** now\\!", ["I am ¤here¤ now!"]),
        ("a.md", "- 我在\n  **这里**", ["我在¤这里¤"]),
        ("a.html", "<p><b>It&rsquo;s\n  R&amp;D</b></p>", ["It’s R&D"]),
        ("a.html", "<a>Home</a> | <a>About</a> <a>Home</a>", ["Home", "About"]),
        ("a.po", 'msgid "Say "\n"\\"hi\\" to <b>%s</b>\\n"\nmsgstr ""', ['Say "hi" to ¤¤¤']),
    ],
)
def test_translate_document_passes_whole_sentences(name, text, expected_texts):
    assert record_batches(name, text) == [expected_texts]


def test_markup_is_reordered_with_the_translation():
    result = translate_with(
        "a.html", "Put <b>it</b> in <code>x</code>", make_template_translator("在{2}里放{0} 它 {1}")
    )
    assert result == "在<code>x</code>里放 <b>它</b>"


@pytest.mark.parametrize("transform", [reverse_placeholders, lambda text: PLACEHOLDER_PATTERN.sub("", text).upper()])
def test_invalid_nesting_falls_back_to_the_runs_between_tags(transform):
    assert translate_with("a.html", "a <b>b <i>c</i></b> d", transform) == "A <b>B <i>C</i></b> D"
    assert len(record_batches("a.html", "<p>a <b>b</b><p>c <i>d</i>", transform)) == 2


def test_runs_translated_to_english_are_spaced():
    translations = {"这是": "This is", "重要": "important", "的事。": "work."}
    result = translate_with(
        "a.md", "这是**重要**的事。", lambda text: translations.get(text) or reverse_placeholders(text)
    )
    assert result == "This is **important** work."


def test_masking_handles_private_use_characters_and_placeholder_exhaustion():
    assert translate_with("a.html", "a \ue000 <b>b</b> \ue001") == "A \ue000 <b>B</b> \ue001"
    assert translate_with("a.html", "a <b>b</b> " * 3300) == "A <b>B</b> " * 3300


@pytest.mark.parametrize("text", [MARKUP_TEXT, "1. a", "- a", "> a", "===", "a #", "<!-- a"])
@pytest.mark.parametrize("template", ["@", "# @", "- @", "@\n===", "| @ |\n|---|", "@ | 1\n-|-\n@ | 2", "1  \n@"])
def test_markdown_translation_is_escaped(template, text):
    result = translate_with("a.md", template.replace("@", "word"), lambda _: text)
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    assert render_markdown(result) == render_markdown(template).replace("@", escaped)


@pytest.mark.parametrize(
    ("text", "template", "expected"),
    [
        ("**Note:** go", "{0}注意：{1}走", "**注意：** 走"),
        ("a _big_ one", "一个{0}大{1}的", "一个 _大_ 的"),
        ("a **big** one", "一个{0}大{1}的", "一个**大**的"),
        ("`a` or `b`", "或{0}{1}", "或`a` `b`"),
        ("see [it](u)", "看!{0}它{1}", "看\\![它](u)"),
        ("see https://a.example now", "看{0}吧", "看https://a.example 吧"),
        ("[docs]\n\n[docs]: u", "文档", "[文档][docs]\n\n[docs]: u"),
        ("![docs][]\n\n[docs]: u", "文档", "![文档][docs]\n\n[docs]: u"),
        ("## 1. Start", "1. 开始", "## 1. 开始"),
    ],
)
def test_markdown_markup_remains_valid_next_to_chinese(text, template, expected):
    assert translate_with("a.md", text, make_template_translator(template)) == expected


def test_html_translation_is_escaped():
    page = lxml.html.fromstring(
        translate_with("a.html", "<p title=a>b<img alt='c' title=\"d\"></p>", lambda _: MARKUP_TEXT)
    )
    assert [page.text, page.get("title"), page[0].get("alt"), page[0].get("title")] == [MARKUP_TEXT] * 4


def test_html_declares_its_new_encoding_and_language():
    page = '<html lang="zh"><meta charset=gbk><meta http-equiv=Content-Type content="text/html; charset=gbk">'
    assert translate_with("a.html", page, to="en") == page.replace("gbk", "utf-8").replace("zh", "en")


@pytest.mark.parametrize(("to", "expected"), [(None, "en"), ("zh_TW", "zh-TW"), ("English", "en"), ("中文", "zh")])
def test_html_lang_is_the_target_language_tag(to, expected):
    assert translate_with("a.html", "<html lang=zh><p>你好", to=to) == f'<html lang="{expected}"><p>你好'


def test_srt_translation_is_escaped():
    cue_header = "1\n00:00:01,000 --> 00:00:02,000\n"
    assert (
        translate_with("a.srt", cue_header + "a\n", lambda _: "<i>1 < 2 --> {\\b1}")
        == cue_header + "‹i›1 < 2 → {＼b1}\n"
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('msgctxt "c"\nmsgid "a\\n"\nmsgstr ""', '#, fuzzy\nmsgctxt "c"\nmsgid "a\\n"\nmsgstr "A\\n"'),
        ('#, c-format\nmsgid "a %s"\nmsgstr ""', '#, fuzzy, c-format\nmsgid "a %s"\nmsgstr "A %s"'),
        ('#, fuzzy\nmsgid "a"\nmsgstr ""', '#, fuzzy\nmsgid "a"\nmsgstr "A"'),
        ('#| msgid "b"\nmsgid "a"\nmsgstr ""', '#, fuzzy\n#| msgid "b"\nmsgid "a"\nmsgstr "A"'),
        (
            'msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""',
            '#, fuzzy\nmsgid "a"\nmsgid_plural "b"\nmsgstr[0] "B"',
        ),
        (
            'msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\nmsgstr[1] "kept"',
            '#, fuzzy\nmsgid "a"\nmsgid_plural "b"\nmsgstr[0] "A"\nmsgstr[1] "kept"',
        ),
    ],
)
def test_po_fills_empty_entries_and_marks_them_fuzzy(entry, expected, newline):
    source = f"{PO}\n{entry}\n".replace("UTF-8", "GBK").replace("\n", newline)
    assert translate_with("a.po", source) == f"{PO}\n{expected}\n".replace("\n", newline)


def test_po_translation_is_escaped():
    flags = ("no-c-format", "python-format", "python-brace-format")
    source = "".join(f'#, {flag}\nmsgid "{flag}"\nmsgstr ""\n\n' for flag in flags)
    plain, printf, braces = (
        entry.msgstr for entry in polib.pofile(translate_with("a.po", source, lambda _: MARKUP_TEXT))
    )
    assert plain == printf % () == braces.format() == MARKUP_TEXT


def test_po_placeholders_move_only_if_they_are_named():
    assert 'msgstr "%s HAS %d"' in translate_with("a.po", 'msgid "%s has %d"\nmsgstr ""', reverse_placeholders)
    assert 'msgstr "%(n)d HAS {a}"' in translate_with("a.po", 'msgid "{a} has %(n)d"\nmsgstr ""', reverse_placeholders)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.srt", "\nJust some text\n", 2),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:03,000 -> 00:00:04,000\nb\n", 6),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\nb\n", 6),
        ("a.po", 'msgid "a"\nmsgstr "b\n', 2),
        ("a.po", 'msgid "a"\nmsgstr ""\n\nJust some text\n', 4),
        ("a.html", "<p>a\n<!-- b\n<p>c", 2),
        ("a.html", "<p>a\n<a href='b", 2),
        ("a.md", "a\n\n" + ">" * 60 + " b", 3),
    ],
)
def test_malformed_files_are_rejected_with_a_line_number(name, text, line):
    with pytest.raises(UserError, match=f"^{name}, line {line}: [^\n]+$"):
        translate_with(name, text)


def test_po_entry_with_too_many_forms_is_rejected():
    entry = '\nmsgid "a"\nmsgid_plural "b"\n' + "".join(f'msgstr[{index}] ""\n' for index in range(10))
    assert translate_with("a.po", entry).count('"B"') == 9
    with pytest.raises(UserError, match=r"line 2: .* limit of 10"):
        translate_with("a.po", entry + 'msgstr[10] ""\n')


@pytest.mark.parametrize("last_text", ["", "b", "- b"])
def test_srt_function_call_count_is_linear_in_the_number_of_unclosed_tags(last_text):
    def count_calls(tag_count):
        text = "1\n0:00:01,0 --> 0:00:02,0\na" + "\n<i>" * tag_count + last_text
        with cProfile.Profile() as profile:
            assert translate_with("a.srt", text, str).count("<i>") == tag_count
        return sum(entry.callcount for entry in profile.getstats())

    count_calls(1)  # imports the parser
    assert count_calls(2000) < 11 * count_calls(200)


def test_markdown_table_rows_are_not_padded():
    table = "|a" * 300 + "|\n" + "|-" * 300 + "|\n" + "b\n" * 300
    assert len(PARSER.parse(table)) == 600
    assert translate_with("a.md", table) == table.upper()


def test_markdown_searches_once_for_the_end_of_unclosed_math_blocks(monkeypatch):
    searched_lines, rule = [], markdown_rules._parse_dollar_block

    def record_search(state, line, *arguments):
        searched_lines.append(line)
        return rule(state, line, *arguments)

    monkeypatch.setattr(markdown_rules, "_parse_dollar_block", record_search)
    unclosed, closed = "$$ a\n# b\n" * 50, "\n$$\nkept\n$$\n"
    assert record_batches("a.md", unclosed + closed) == [["$$ a", "b"]]
    assert [line for line in searched_lines if line in range(0, 100, 2)] == [0]


def test_markdown_blockquote_lookahead_is_bounded(monkeypatch):
    line_counts, rule = [], markdown_rules.blockquote

    def record_lookahead(state, start_line, end_line, silent):
        if not silent and start_line % 2 == 0:  # the lines with `>`
            line_counts.append(end_line - start_line)
        return rule(state, start_line, end_line, silent)

    monkeypatch.setattr(markdown_rules, "blockquote", record_lookahead)
    text = "> # a\nb\n" * 100
    assert translate_with("a.md", text) == text.upper()
    assert max(line_counts) == 101
    assert record_batches("a.md", "> a\nb\n" * 3) == [["a b a b a b"]]


def test_markdown_table_cells_match_the_builtin_rule():
    def get_cells(parser, text):
        tokens = parser.parse(text)
        return [
            (token.map, token.content.strip()) for token in tokens if token.type == "inline" and token.content.strip()
        ]

    rng, builtin_parser = random.Random(0), MarkdownIt("commonmark").enable("table")
    fragments = ["a", "b", "|", "|", "\\|", " ", "\u3000", "\n", "\n", "\n> ", "\n- ", "\n    ", "\n# ", "\n-|-\n"]
    for _ in range(500):
        header = rng.choice(["a|b\n-|-\n", "|a|\n|-|\n", "> a|b\n> -|-\n> ", "- a|b\n  -|-\n  "])
        text = header + "".join(rng.choices(fragments, k=20))
        assert get_cells(PARSER, text) == get_cells(builtin_parser, text), text


def generate_inline_markup(rng, tag_templates, atoms):
    items = []
    for _ in range(rng.randint(1, 3)):
        items.append(rng.choice(["tea", "green tea", "茶", "tea\nleaf"]))
        if tag_templates and rng.random() < 0.5:
            tag_template = rng.choice(tag_templates)
            items.append(
                tag_template.format(
                    generate_inline_markup(
                        rng, [candidate for candidate in tag_templates if candidate != tag_template], atoms
                    )
                )
            )
        elif rng.random() < 0.4:
            items.append(rng.choice(atoms))
    return " ".join(items)


def make_adversarial_translator(rng):
    """Return a translator that may shuffle the placeholders, and inserts markup characters around them."""

    def transform(text):
        placeholders = PLACEHOLDER_PATTERN.findall(text)
        if rng.random() < 0.3:
            rng.shuffle(placeholders)
        fillers = ["", " ", "茶", "，茶。", "tea", *MARKUP_TEXT.split()]
        return "".join(rng.choice(fillers) + placeholder for placeholder in placeholders) + rng.choice(fillers[2:])

    return transform


def get_element_tree(element):
    """Return the tags and their nesting, ignoring the order of siblings."""
    return element.tag, element.get("href") or element.get("src") or "", sorted(map(get_element_tree, element))


@pytest.mark.parametrize(
    ("name", "block_templates", "tag_templates", "atoms", "to_html"),
    [
        (
            "a.md",
            ["{}", "> {}", "- {}", "1. > {}", "{}\n==="],
            ["**{}**", "*{}*", "__{}__", "~~{}~~", "[{}](u)", "<u>{}</u>"],
            ["`x`", "![tea](i)", "&copy;", "<br>"],
            render_markdown,
        ),
        (
            "a.html",
            ["<p>{}</p>", "<ul><li>{}</ul>"],
            ["<b>{}</b>", "<i>{}</i>", "<a href=u title=tea>{}</a>"],
            ["<code>x</code>", "<img src=i alt='tea'>", "&lt;", "<br>"],
            str,
        ),
    ],
)
def test_random_documents_keep_their_structure(name, block_templates, tag_templates, atoms, to_html):
    rng = random.Random(0)
    for _ in range(150):
        text = "\n\n".join(
            rng.choice(block_templates).format(generate_inline_markup(rng, tag_templates, atoms)) for _ in range(2)
        )
        assert translate_with(name, text, str) == text
        result = translate_with(name, text, make_adversarial_translator(rng))
        source_tree, result_tree = (lxml.html.fromstring(f"<div>{to_html(page)}</div>") for page in (text, result))
        assert get_element_tree(result_tree) == get_element_tree(source_tree), (text, result)


@pytest.mark.parametrize("name", ["a.md", "a.html", "a.srt", "a.po"])
def test_random_input_is_copied_exactly_or_rejected(name):
    rng = random.Random(0)
    fragments = [
        *'a茶 \t\n\n*_`[]()<>|\\&#-!$~"\0\u2028\u3000',
        "\r\n",
        "\r",
        "<p>",
        "</b>",
        "<![",
        "|-|\n",
        "[^a]",
    ]
    file_template = {"a.srt": "1\n0:00:01,0 --> 0:00:02,0\n{}", "a.po": 'msgid "a"\nmsgstr "{}"'}.get(name, "{}")
    for _ in range(500):
        text = file_template.format("".join(rng.choices(fragments, k=rng.randint(0, 25))))
        try:
            result = translate_with(name, text, str)
        except UserError:
            continue
        assert result == text or "fuzzy" in result
        translate_with(name, text, make_adversarial_translator(rng))
