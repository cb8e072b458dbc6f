"""Score a model or a file of translations, with sacreBLEU's BLEU, chrF and TER."""

import argparse
import json
import logging
from pathlib import Path

from keras_nmt.cli.options import add_engine_options, add_reading_options, add_search_options, parse_search_options

logger = logging.getLogger(__name__)

# Each is passed to `evaluate` as the keyword argument of the same name.
_FORWARDED_FLAGS = (
    *("data", "to", "translations", "references", "against", "against_translations", "encoding", "columns"),
    *("lowercase", "ter", "resamples", "worst", "out", "glossary", "engine", "precision"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "--data",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="pairs, in any corpus format (default: the run's test pairs)",
    )
    add_argument(
        "--to", metavar="en|zh", help="default: en, the model's only target, or the language of --translations"
    )
    add_argument("--translations", type=Path, metavar="FILE", help="score these, one per line, instead of a model's")
    add_argument(
        "--references",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="additional references, one per line; without --data, all of them",
    )
    baseline_group = parser.add_mutually_exclusive_group()
    baseline_group.add_argument(
        "--against", type=Path, action="append", metavar="DIR", help="the baseline model of a paired test"
    )
    baseline_group.add_argument(
        "--against-translations", type=Path, metavar="FILE", help="or the baseline's translations"
    )
    add_argument(
        "--lowercase",
        action=argparse.BooleanOptionalAction,
        help="ignore case (default: only for a model trained with text.lowercase)",
    )
    add_argument("--no-ter", dest="ter", action="store_false", help="omit TER, the slowest metric")
    add_argument(
        "--resamples", type=int, default=1000, metavar="N", help="for the bootstrap; 0 for none (default: %(default)s)"
    )
    add_argument(
        "--worst", type=int, default=0, metavar="N", help="show the N worst sentences, classified by error type"
    )
    add_argument(
        "--out", type=Path, metavar="DIR", help="a new directory for the translations and each sentence's scores"
    )
    add_argument("--json", action="store_true", help='print {"bleu", "chrf", "ter", "signature", ...}')
    add_argument("--glossary", type=Path, metavar="FILE", help="terms and their translations, a tab between them")
    add_engine_options(parser)
    add_reading_options(parser)
    add_search_options(parser)


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt import runtime
    from keras_nmt.evaluation.evaluator import evaluate

    runtime.tune_process()
    result = evaluate(
        args.model, **{name: getattr(args, name) for name in _FORWARDED_FLAGS}, **parse_search_options(args)
    )
    print(json.dumps(result.to_dict()) if args.json else result.format_text())
    if args.out:
        logger.info(f"Wrote {args.out}. To reproduce the scores, run there:\n{result.command}")
