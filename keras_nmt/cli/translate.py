"""Translate arguments, a file or standard input. On a terminal with none of these, translate as you type."""

import argparse
import itertools
import json
import logging
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from keras_nmt.cli.options import add_engine_options, add_search_options, load_translator, parse_search_options
from keras_nmt.console import create_progress_bar
from keras_nmt.decoding.options import SearchOptions
from keras_nmt.errors import UserError

if TYPE_CHECKING:
    from keras_nmt.translation.documents import Document, Translate

logger = logging.getLogger(__name__)

_DEFAULT_JSON_N_BEST = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("text", nargs="*", type=_decode_argument, help="each argument gives one line of output")
    add_argument(
        "-i",
        "--input",
        type=Path,
        metavar="FILE",
        help="text, or .srt, .md, .html or .po, which keep their structure",
    )
    add_argument(
        "--format",
        choices=("text", "srt", "markdown", "html", "po"),
        help="of -i or standard input (default: by the suffix of -i, else text)",
    )
    add_argument("-o", "--output", type=Path, metavar="FILE", help="written atomically, as UTF-8")
    add_argument(
        "--to", metavar="en|zh|zh-Hant", help="default: the other language of each line, or of a whole document"
    )
    add_argument("--glossary", type=Path, metavar="FILE", help="terms and their translations, a tab between them")
    add_argument("--encoding", default="utf-8", metavar="NAME", help="of the input and the glossary (default: utf-8)")
    add_argument(
        "--json", action="store_true", help="an object for each line, with its score, alternatives and alignment"
    )
    add_argument("--n-best", type=int, metavar="N", help="N translations of each line, as: line number, score, text")
    add_engine_options(parser)
    add_search_options(parser)
    add_attention_argument = parser.add_argument_group("attention").add_argument
    add_attention_argument("--attention", type=Path, metavar="FILE", help="also draw a heat map, as .png, .svg or .pdf")
    add_attention_argument(
        "--layer", type=int, metavar="N", help="the decoder layer to draw, from 1 (default: the mean)"
    )
    add_attention_argument("--head", type=int, metavar="N", help="the head to draw, from 1 (default: the mean)")


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt.text.glossary import Glossary

    _validate_arguments(args)
    document = _read_document(args)
    glossary = Glossary.load(args.glossary, args.encoding) if args.glossary else None
    options = {"to": args.to, "glossary": glossary, **parse_search_options(args)}
    if args.attention:
        options.setdefault("seed", secrets.randbits(32))  # the plot and the output must use the same sample
    translator = load_translator(args)
    if document:
        target_languages = translator.model_directory.config.targets
        options["to"] = document.resolve_target(
            args.to, default=target_languages[0] if len(target_languages) == 1 else None
        )
    translate = _build_translate_function(translator, options, args)
    translate([])  # validates the options before any input is read
    if args.attention:
        from keras_nmt.reporting.attention_plot import save_attention_plot

        save_attention_plot(translator.compute_attention(args.text, **options), args.attention, args.layer, args.head)

    with _open_output(args.output) as output_stream:
        if document:
            with create_progress_bar() as bar:
                bar.add_task("Translating", total=None)
                translation = document.translate(translate, options["to"])
            output_stream.write(translation)
        else:
            _translate_plain_text(args, translate, output_stream)


def _translate_plain_text(args: argparse.Namespace, translate: Translate, output_stream: IO[str]) -> None:
    from keras_nmt.translation.streams import translate_file, translate_stream

    if args.text:
        translations = translate(args.text)
        output_stream.writelines(f"{translation}\n" for translation in translations)
        if translations == args.text and any(character.isalpha() for character in args.text[0]):
            logger.warning(
                "Nothing was translated: the text is in the target language already, or has no words to translate."
            )
    elif args.input:
        translate_file(args.input, output_stream, translate, args.encoding)
    elif sys.stdin.isatty():
        _run_interactive_session(translate, output_stream)
    else:
        # Unbuffered, because the interpreter cannot exit while a thread is blocked on a buffered stdin.
        raw_stdin = sys.stdin.buffer.raw  # type: ignore[union-attr]
        translate_stream(raw_stdin, "Standard input", output_stream, translate, args.encoding)


def _read_document(args: argparse.Namespace) -> Document | None:
    """Parse the input document, or return None if the input is plain text."""
    from keras_nmt.translation.documents.formats import PLAIN_TEXT, detect_format
    from keras_nmt.translation.streams import read_document

    document_format = args.format or (detect_format(args.input) if args.input else PLAIN_TEXT)
    if document_format == PLAIN_TEXT:
        return None
    if args.text:
        raise UserError(f"--format {document_format} is for -i FILE or standard input. Omit it for text arguments.")
    path = args.input or Path("Standard input")
    if args.json or args.n_best is not None:
        raise UserError(f"--json and --n-best are for plain text, and {path} is a document. Omit them.")
    with args.input.open("rb") if args.input else nullcontext(sys.stdin.buffer) as stream:
        return read_document(stream, path, document_format, args.encoding)


def _decode_argument(argument: str) -> str:
    """Decode an argument as UTF-8 if the locale's encoding cannot, as with Chinese in the C locale."""
    from keras_nmt.files import SURROGATE_PATTERN

    return os.fsencode(argument).decode("utf-8", "surrogateescape") if SURROGATE_PATTERN.search(argument) else argument


def _build_translate_function(translator: Any, options: dict[str, Any], args: argparse.Namespace) -> Translate:
    if not args.json and args.n_best is None:
        return partial(translator.translate, **options)
    n_best = SearchOptions(n_best=_DEFAULT_JSON_N_BEST if args.n_best is None else args.n_best).n_best
    translate_in_detail = partial(translator.translate_in_detail, alternatives=n_best - 1, **options)
    return (
        partial(_translate_to_json, translate_in_detail)
        if args.json
        else partial(_translate_to_n_best, translate_in_detail, itertools.count(1))
    )


def _validate_arguments(args: argparse.Namespace) -> None:
    if args.attention:
        from keras_nmt.reporting.attention_plot import validate_image_suffix

        validate_image_suffix(args.attention)
        if not args.text:
            raise UserError("--attention plots the text arguments. Pass at least one.")
    elif args.layer is not None or args.head is not None:
        raise UserError("--layer and --head select the weights that --attention plots. Add --attention FILE.")
    if args.text and args.input:
        raise UserError("Pass text or -i FILE, not both.")
    if args.output and args.output.is_dir():
        raise UserError(f"{args.output} is a directory. Pass a file path to -o.")
    if args.input:
        args.input.stat()  # reports a missing file before the model is loaded


@contextmanager
def _open_output(path: Path | None) -> Iterator[IO[str]]:
    from keras_nmt.files import write_atomically

    with ExitStack() as stack:
        if path and (path.is_file() or not path.exists()):  # a pipe or /dev/null must not be replaced
            path = stack.enter_context(write_atomically(path))
        yield stack.enter_context(path.open("w", encoding="utf-8", newline="")) if path else sys.stdout


def _translate_to_json(translate_in_detail: Callable[..., list[Any]], lines: list[str]) -> list[str]:
    records = (
        {
            "source": result.source,
            "translation": result.text,
            "to": result.to,
            "score": result.score,
            "alternatives": [{"translation": text, "score": score} for text, score in result.alternatives],
            "alignment": [link._asdict() for link in result.alignment],
        }
        for result in translate_in_detail(lines, alignment=True)
    )
    return [json.dumps(record, ensure_ascii=False) for record in records]


def _translate_to_n_best(
    translate_in_detail: Callable[..., list[Any]], line_numbers: Iterator[int], lines: list[str]
) -> list[str]:
    return [
        "\n".join(
            f"{line_number}\t{score or 0:.4f}\t{text}"
            for text, score in [(result.text, result.score), *result.alternatives]
        )
        for result, line_number in zip(translate_in_detail(lines), line_numbers, strict=False)
    ]


def _run_interactive_session(translate: Translate, output_stream: IO[str]) -> None:
    logger.info("Type Chinese or English. Ctrl-D or Ctrl-C exits.")
    with suppress(ImportError):
        import readline  # noqa: F401  (adds history and wide-character editing to `input`)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            print(*translate([input("> " if sys.stdout.isatty() else "")]), file=output_stream, flush=True)
    logger.info("")  # ends the prompt's line
