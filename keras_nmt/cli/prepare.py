"""Clean a corpus and build its dictionaries, writing out every stage."""

import argparse
import json
import logging
from pathlib import Path

from keras_nmt.cli.options import add_corpus_options, build_config_overrides
from keras_nmt.console import format_shell_command

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus_options(parser, include_augmentation=False)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the directory to create (default: dicts/<corpus name>)"
    )
    parser.add_argument("--json", action="store_true", help='print {"read", "kept", "dropped", ...}')


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt.config import build_config
    from keras_nmt.data.corpus import format_corpus_summary
    from keras_nmt.data.stage_files import write_stage_files

    config = build_config(build_config_overrides(args))
    output_directory = args.out or Path("dicts", Path(next(iter(config.data.train), "starter")).name.partition(".")[0])
    corpus, counts = write_stage_files(config, output_directory)
    print(json.dumps(counts) if args.json else format_corpus_summary(corpus))
    logger.info(
        "Wrote %s. To train with these dictionaries, add --dicts %s",
        output_directory,
        format_shell_command(output_directory),
    )
