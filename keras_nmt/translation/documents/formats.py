"""Detecting a file's format from its suffix, including known formats that are not supported."""

import mimetypes
from pathlib import Path

from keras_nmt.errors import Parameter, UserError

# Each format is the name of its parser's module.
DOCUMENT_FORMATS = {
    ".srt": "srt",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".po": "po",
    ".pot": "po",
}
PLAIN_TEXT = "text"

_BINARY_SUFFIXES = {
    "Word": "doc docx docm dotx dotm",
    "PowerPoint": "ppt pptx pptm pps ppsx potx",
    "Excel": "xls xlsx xlsm xlsb xltx",
    "OpenDocument": "odt ott ods odp odg",
    "iWork": "pages numbers key",
    "WPS Office": "wps et dps",
    "PDF": "pdf",
    "EPUB": "epub",
    "E-book": "mobi azw azw3 djvu chm",
    "Fixed-layout document": "xps oxps ofd caj",
    "InDesign": "indd idml",
    "Archive": "zip tar gz tgz bz2 tbz2 xz txz lzma zst lz4 7z rar jar apk whl iso sdlppx",
    "Compiled catalog": "mo gmo qm",
    "Binary data": "parquet arrow feather avro db sqlite sqlite3 h5 keras pkl npy npz bin exe dll so pyc class",
}
_STRUCTURED_SUFFIXES = {
    "WebVTT": "vtt webvtt",
    "SubStation Alpha": "ass ssa",
    "Subtitle": "sub sbv smi sami ttml dfxp itt scc stl usf lrc idx",
    "XLIFF": "xlf xliff sdlxliff mqxliff mxliff",
    "Translation memory": "tmx tbx",
    "Message catalog": "strings stringsdict xcstrings resx resw arb ftl xtb xmb lang rc",
    "Java properties": "properties",
    "Qt Linguist or TypeScript": "ts",
    "JSON": "json jsonl ndjson jsonc json5 geojson",
    "Jupyter notebook": "ipynb",
    "CSV": "csv",
    "TSV": "tsv tab",
    "YAML": "yaml yml",
    "TOML": "toml",
    "Configuration": "ini cfg conf config env plist",
    "XML": "xml xhtml xaml opml dita ditamap dbk docbook fb2 fodt fods fodp atom rdf storyboard xib",
    "SGML": "sgm sgml",
    "RTF": "rtf",
    "LaTeX": "tex latex ltx sty lyx",
    "reStructuredText": "rst",
    "AsciiDoc": "adoc asciidoc",
    "Markdown variant": "mdx mdown mkd rmd qmd",
    "Markup": "textile wiki mediawiki creole pod rdoc texi texinfo roff shtml mht mjml",
    "Template": "j2 jinja jinja2 njk ejs erb mustache svelte astro cshtml razor",
    "Calendar or contact": "ics vcf",
}
# Pygments assigns these to rare languages, but corpora and MT tools use them for plain text.
_TEXT_SUFFIXES = {"txt", "e", "f", "mt", "sl", "tl", "sp", "st", "tt", "tst", "target", "sources", "ans", "run"}
_MEDIA_TYPES = ("image", "audio", "video", "font")


def is_document(path: Path) -> bool:
    """Return whether the suffix of `path` is in `DOCUMENT_FORMATS`."""
    return path.suffix.lower() in DOCUMENT_FORMATS


def detect_format(path: Path) -> str:
    """Return a value of `DOCUMENT_FORMATS`, or `PLAIN_TEXT`.

    An unknown suffix means plain text, because corpus files have arbitrary ones: test.zh, dev.src, train.tok.

    Raises:
        UserError: If the suffix belongs to a known format that has no parser.
    """
    if is_document(path):
        return DOCUMENT_FORMATS[path.suffix.lower()]
    suffix = path.name.lower().rpartition(".")[2]  # unlike `Path.suffix`, this covers .env
    if "." not in path.name or suffix in _TEXT_SUFFIXES:
        return PLAIN_TEXT
    if format_name := _find_format_name(suffix, _STRUCTURED_SUFFIXES) or _find_programming_language(suffix):
        hint = t"To translate every line as plain text, syntax included, add {Parameter('format', PLAIN_TEXT)}."
    elif format_name := _find_format_name(suffix, _BINARY_SUFFIXES) or _find_media_type(suffix):
        hint = t"Extract or export its text as .txt, .srt, .md, .html or .po."
    else:
        return PLAIN_TEXT
    raise UserError(t"{path}: {format_name} files (.{suffix}) are not supported. {hint}")


def _find_format_name(suffix: str, suffixes_by_name: dict[str, str]) -> str | None:
    return next((name for name, suffixes in suffixes_by_name.items() if suffix in suffixes.split()), None)


def _find_programming_language(suffix: str) -> str | None:
    from pygments.lexers import get_all_lexers

    lexers = get_all_lexers(plugins=False)
    names = [name for name, _, patterns, _ in lexers if f"*.{suffix}" in map(str.lower, patterns)]
    return "Source code" if len(names) > 1 else next(iter(names), None)


def _find_media_type(suffix: str) -> str | None:
    mime_type, _ = mimetypes.MimeTypes().guess_file_type(f"a.{suffix}")  # Python's own table, not the system's
    media_type = (mime_type or "").partition("/")[0]
    return media_type.title() if media_type in _MEDIA_TYPES else None
