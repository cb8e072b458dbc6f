"""Rendering a `Document` as one self-contained HTML file, and as a XeLaTeX source with its figures and fonts."""

import base64
import io
import re
import shutil
from pathlib import Path
from typing import Any

import jinja2
import pylopdf_fonts_zh_cn as noto
from fontTools import subset

from keras_nmt.reporting.document import Document
from keras_nmt.reporting.plotting import FONT_PATHS, format_code_point, get_font_characters
from keras_nmt.text.languages import HAN

_FIGURE_DPI = 250

# Control characters, bidirectional overrides and lone surrogates.
_UNPRINTABLE_PATTERN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FONT_PLACEHOLDER = "<!-- font -->"
_LICENSE_NAME_IDS = [0, 13, 14]  # entries of the font's name table that its license requires in every copy

_CHINESE_FONT_PATH, _SYMBOL_FONT_PATH = noto.serif_path(), FONT_PATHS[1]
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # the previous row's \\ would parse them as arguments
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
}
_MAIN_FONT_PATTERN = re.compile("[ -~À-ÿ±²–]")
_CHINESE_PATTERN = re.compile(f"[{HAN}、。《》「」『』【】！（），：；？]")
_AMBIGUOUS_WIDTH_PUNCTUATION = "‘’“”…—·"  # xeCJK typesets these at full width
_LONG_WORD_PATTERN = re.compile(r"([!-~]{10})(?=[!-~]{4})")
_BREAK_MARKER = "\0"  # escape_latex replaces it in the input first


def save_figures(document: Document, output_directory: Path) -> None:
    """Save each figure as PNG and PDF in `output_directory/figures`."""
    figure_directory = output_directory / "figures"
    figure_directory.mkdir()
    for block in document.figures:
        block.figure.savefig(figure_directory / f"{block.name}.png", dpi=_FIGURE_DPI)
        block.figure.set_layout_engine("none")  # reuse the computed layout, which is half of the rendering time
        block.figure.savefig(figure_directory / f"{block.name}.pdf")


def write_html(document: Document, output_directory: Path) -> None:
    """Write `report.html`, with the figures and a font subset embedded. Call `save_figures` first."""
    images = {
        block.name: _encode_base64((output_directory / f"figures/{block.name}.png").read_bytes())
        for block in document.figures
    }
    html = _create_environment(autoescape=True).get_template("report.html").render(**document._asdict(), images=images)
    html = _UNPRINTABLE_PATTERN.sub(lambda match: format_code_point(match[0]), html)
    font_url = f"data:font/woff;base64,{_encode_base64(_subset_font(html))}"
    font_style = f'<style>@font-face {{ font-family: Report; src: url("{font_url}") }}</style>'
    (output_directory / "report.html").write_bytes(html.replace(_FONT_PLACEHOLDER, font_style, 1).encode())


def write_latex(document: Document, output_directory: Path) -> None:
    """Write `report.tex`, and copy its fonts to `output_directory/fonts` so that it needs no system fonts."""
    environment = _create_environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
    )
    environment.filters["tex"] = escape_latex
    font_paths = {"chinese_font": _CHINESE_FONT_PATH, "symbol_font": _SYMBOL_FONT_PATH}
    (output_directory / "fonts").mkdir()
    for font_path in font_paths.values():
        shutil.copyfile(font_path, output_directory / "fonts" / font_path.name)
    source = environment.get_template("report.tex").render(**document._asdict(), **font_paths)
    (output_directory / "report.tex").write_bytes(source.encode())


def escape_latex(text: str) -> str:
    """Return LaTeX that typesets `text` literally. A character without a glyph becomes its code point."""
    has_chinese = bool(_CHINESE_PATTERN.search(text))
    text = re.sub(r"\s+", " ", text).replace(_BREAK_MARKER, format_code_point(_BREAK_MARKER))
    text = _LONG_WORD_PATTERN.sub(rf"\1{_BREAK_MARKER}", text)  # otherwise a URL overflows the page
    return "".join(_escape_character(character, has_chinese) for character in text)


def _escape_character(character: str, in_chinese_text: bool) -> str:
    if character == _BREAK_MARKER:
        return r"\emergencybreak{}"
    if _MAIN_FONT_PATTERN.match(character):
        return _LATEX_ESCAPES.get(character, character)
    if character in _AMBIGUOUS_WIDTH_PUNCTUATION:
        return character if in_chinese_text else rf"\latin{{{character}}}"
    if character.isprintable():
        if _CHINESE_PATTERN.match(character) and character in get_font_characters(_CHINESE_FONT_PATH):
            return character
        for font_command, font_path in (("symbols", _SYMBOL_FONT_PATH), ("noto", _CHINESE_FONT_PATH)):
            if character in get_font_characters(font_path):
                return rf"\latin{{\{font_command} {character}}}"
    return escape_latex(format_code_point(character))


def _create_environment(**options: Any) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("keras_nmt.reporting"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )


def _subset_font(text: str) -> bytes:
    """Return Noto Sans SC as WOFF, with only the glyphs that `text` uses."""
    options = subset.Options(flavor="woff", layout_features=[], hinting=False)
    options.name_IDs += _LICENSE_NAME_IDS
    options.drop_tables += ["GSUB", "GPOS", "BASE"]
    subsetter, buffer = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(unicodes=map(ord, set(text) - set("‘’")))  # this font's apostrophe is full width
    with subset.load_font(str(FONT_PATHS[0]), options) as font:
        subsetter.subset(font)
        subset.save_font(font, buffer, options)
    return buffer.getvalue()


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
