"""gettext catalogs. PO libraries rewrap the whole file when they save, so entries are edited in place."""

import html
import re
from pathlib import Path

from keras_nmt.translation.documents.fragments import (
    DocumentPart,
    ParsedFile,
    Passage,
    SourceText,
    make_serializer,
    make_syntax_error,
    scan_fragments,
)

MAX_PLURAL_FORMS = 10  # no language has more than 6

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_STRINGS = rf"{_STRING}(?:\s*{_STRING})*+"
_COMMENTS = re.compile(r"(?:\s*+#.*)*+\s*")
_MESSAGE = re.compile(
    rf"(?P<context>msgctxt\s*{_STRINGS}\s*)?msgid\s*(?P<singular>{_STRINGS})\s*"
    rf"(?:msgid_plural\s*(?P<plural>{_STRINGS})\s*)?"
)
_FORM = re.compile(rf"\s*msgstr(?:\[(?P<index>\d+)\])?\s*(?P<strings>{_STRINGS})")
_CHARSET = re.compile(r"(?<=charset=)(?!utf-8)[\w-]+", re.IGNORECASE)
_LANGUAGE_FIELD = re.compile(r"^[ \t]*Language[ \t]*:([^\n.@\\]*)", re.IGNORECASE | re.MULTILINE)

_PRINTF = r"[-+#0]?\d*(?:\.\d+|\.?\*)?(?:hh?|ll?|[zjt])?[a-zA-Z@]"
# Runs on a message as it is written in the file, with its backslashes.
_MARKUP = re.compile(
    r"(?P<fixed>(?:\\[nrt])+)|(?P<escaped>\\[\\\"])|(?P<tag></?[A-Za-z][^<>]*>)"
    r"|(?P<atom>\\(?:[0-7]{1,3}|x[0-9a-fA-F]+|.)|&#?\w+;|https?://[!#-;=?-\[\]-~]*[\w/]"
    rf"|%%|%(?:\(\w+\)|\d+\$){_PRINTF}|\{{\{{[^{{}}]*\}}\}}|\{{\{{|\}}\}}|[$%]?\{{\w[^{{}}\s]*\}}"
    r"|(?::[\w-]{1,20}){0,2}:?``?[^`]+``?_{0,2})"  # code, with the role that Sphinx puts before it
    rf"|(?P<ordered>%{_PRINTF}|\{{(?:[:!][^{{}}]*)?\}})",  # positional arguments
    re.ASCII,
)


def parse_file(text: str, path: Path) -> ParsedFile:
    """Parse a catalog into one passage per empty `msgstr`. Raises `UserError` for a malformed entry."""
    parsed_file = ParsedFile([])
    position = 0
    while (comments := _COMMENTS.match(text, position)) and comments.end() < len(text):
        message = _MESSAGE.match(text, comments.end())
        position = (message or comments).end()
        forms = []
        while message and (form := _FORM.match(text, position)):
            forms.append(form)
            position = form.end()
        if not message or not forms:
            error_message = 'expected msgid "…" and then msgstr "…". Check the keywords and quotes of this entry.'
            raise make_syntax_error(path, text, position, error_message)
        if len(forms) > MAX_PLURAL_FORMS:  # each form repeats the message, so the output would be quadratic
            error_message = f"the entry is over the limit of {MAX_PLURAL_FORMS} msgstr forms. Remove the excess ones."
            raise make_syntax_error(path, text, message.start(), error_message)
        _add_entry(parsed_file, comments[0], message, forms)
    parsed_file.parts.append(text[position:])
    return parsed_file


def _add_entry(parsed_file: ParsedFile, comments: str, message: re.Match[str], forms: list[re.Match[str]]) -> None:
    singular = _concatenate_strings(message["singular"])
    if not singular:  # the header
        parsed_file.declared_target_language = parsed_file.declared_target_language or _parse_language_field(
            _concatenate_strings(forms[0]["strings"])
        )
        parsed_file.parts += [comments, message[0], *(_CHARSET.sub("UTF-8", form[0]) for form in forms)]
    elif all(_concatenate_strings(form["strings"]) for form in forms):
        parsed_file.translated_sources.append(_MARKUP.sub(" ", singular))
        parsed_file.parts += [comments, message[0], *(form[0] for form in forms)]
    else:
        parsed_file.parts += _fill_entry(comments, message, forms)


def _parse_language_field(header: str) -> str | None:
    """Return the `Language` field without charset or modifier (zh_TW.UTF-8), or None if it is a template value."""
    field = _LANGUAGE_FIELD.search(header.replace("\\n", "\n"))
    code = field[1].strip() if field else ""
    return None if code in ("", "LANGUAGE", "LL", "LL_CC") else code


def _fill_entry(comments: str, message: re.Match[str], forms: list[re.Match[str]]) -> list[DocumentPart]:
    # Flags above an obsolete entry belong to that entry.
    entry_start = max(
        (obsolete_line.end() for obsolete_line in re.finditer("^#~.*\n", comments, re.MULTILINE)), default=0
    )
    newline = "\r\n" if "\r\n" in comments + message[0] else "\n"
    parts: list[DocumentPart] = [comments[:entry_start], _add_fuzzy_flag(comments[entry_start:], newline), message[0]]
    flags = set(re.findall(r"[\w-]+", " ".join(re.findall("^#,.*", comments[entry_start:], re.MULTILINE))))
    for form in forms:
        if _concatenate_strings(form["strings"]):
            parts.append(form[0])
            continue
        # Chinese has a single form, and only the plural contains the count.
        is_plural = message["plural"] and (len(forms) == 1 or form["index"] != "0")
        source = _concatenate_strings(message["plural" if is_plural else "singular"])
        parts += [form[0].removesuffix(form["strings"]), '"', _parse_message(source, flags), '"']
    return parts


def _concatenate_strings(strings: str) -> str:
    return "".join(string[1:-1] for string in re.findall(_STRING, strings))


def _add_fuzzy_flag(comments: str, newline: str) -> str:
    if re.search(r"^#,.*\bfuzzy\b", comments, re.MULTILINE):
        return comments
    flagged_comments, substitution_count = re.subn("^#,", "#, fuzzy,", comments, count=1, flags=re.MULTILINE)
    # gettext puts flags last, except for the `#|` lines that give the previous msgid.
    return (
        flagged_comments if substitution_count else re.sub(r"(?m)^(?=#\|)|\Z", f"#, fuzzy{newline}", comments, count=1)
    )


def _parse_message(source: str, flags: set[str]) -> Passage:
    is_printf = bool(flags & {"c-format", "objc-format", "python-format", "php-format", "perl-format"})
    is_html = "</" in source

    def escape_text(text: str) -> str:
        if is_printf:
            text = text.replace("%", "%%")
        if "python-brace-format" in flags:
            text = text.replace("{", "{{").replace("}", "}}")
        if is_html:
            text = html.escape(text, quote=False)
        return text.replace("\\", "\\\\").replace('"', '\\"')

    return Passage(list(scan_fragments(SourceText(source), _MARKUP)), make_serializer(escape_text))
