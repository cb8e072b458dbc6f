"""Write a model's experiment report: one HTML page, a LaTeX source, and the figures."""

import argparse
import logging
from pathlib import Path

from keras_nmt.cli.options import add_model_option, add_reading_options
from keras_nmt.decoding.options import DEFAULT_BEAM_SIZE
from keras_nmt.extras import require_extra

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new directory for the report")
    add_model_option(parser)
    parser.add_argument(
        "--data",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="pairs to translate and score (default: the run's test pairs, or else a built-in sample)",
    )
    parser.add_argument("--lang", default="en", metavar="en|zh", help="of the headings and captions (default: en)")
    parser.add_argument(
        "--to", metavar="en|zh", help="the direction whose attention and errors are shown (default: en)"
    )
    parser.add_argument(
        "--beam", type=int, default=DEFAULT_BEAM_SIZE, metavar="N", help="1 is greedy (default: %(default)s)"
    )
    parser.add_argument("--ablation", type=Path, metavar="PATH", help="include the table that `ablate` wrote there")
    add_reading_options(parser)


def run_command(args: argparse.Namespace) -> None:
    require_extra("report", "jinja2", "sklearn")
    from keras_nmt import runtime
    from keras_nmt.reporting.report import write_report

    runtime.tune_process()
    html_path = write_report(
        args.model,
        args.out,
        data=args.data or (),
        language=args.lang,
        to=args.to,
        beam=args.beam,
        ablation=args.ablation,
        encoding=args.encoding,
        columns=args.columns,
    )
    logger.info("For a PDF, run `xelatex report.tex` twice in %s.", args.out)
    print(html_path)
