"""Compute the log-probability of each pair's translation. Prints one line per pair: log-probability, tokens, score."""

import argparse
import json
from itertools import batched

from keras_nmt.cli.options import add_engine_options, add_reading_options, load_translator
from keras_nmt.decoding.options import DEFAULT_LENGTH_PENALTY

_PAIRS_PER_CHUNK = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "--data", nargs="+", action="extend", required=True, metavar="FILE", help="pairs, in any corpus format"
    )
    add_argument("--to", metavar="en|zh", help="the side that is scored (default: en, or the model's only target)")
    add_argument("--length-penalty", type=float, default=DEFAULT_LENGTH_PENALTY, metavar="X", help="as in translate")
    add_argument("--json", action="store_true", help="an object for each pair, with its two texts")
    add_engine_options(parser)
    add_reading_options(parser)


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt.data.corpus import resolve_corpus_files
    from keras_nmt.data.readers import read_corpora
    from keras_nmt.errors import UserError
    from keras_nmt.text.languages import get_opposite_language, parse_language
    from keras_nmt.translation.scoring import PairTooLongError

    pairs = read_corpora(resolve_corpus_files(args.data), args.encoding, args.columns)
    translator = load_translator(args)
    target_language = parse_language(args.to) if args.to else translator.model_directory.config.targets[0]
    for chunk in batched(pairs, _PAIRS_PER_CHUNK, strict=False):
        sources, targets = (
            [getattr(pair, language) for pair in chunk]
            for language in (get_opposite_language(target_language), target_language)
        )
        try:
            scores = translator.score(sources, targets, target_language, length_penalty=args.length_penalty)
        except PairTooLongError as error:
            raise UserError(f"{chunk[error.index].file}, line {chunk[error.index].line}: {error.reason}") from None
        for source, target, score in zip(sources, targets, scores, strict=True):
            if args.json:
                print(json.dumps({"source": source, "translation": target, **score._asdict()}, ensure_ascii=False))
            else:
                print(f"{score.log_probability:.4f}\t{score.tokens}\t{score.score:.4f}")
