"""Convert an OPUS-MT model to a model directory, to translate with, fine-tune or serve."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a hub name such as Helsinki-NLP/opus-mt-zh-en, or a directory")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new model directory")
    parser.add_argument("--direction", choices=("zh-en", "en-zh"), help="only for a model with multiple languages")
    parser.add_argument("--revision", metavar="NAME", help="a commit, branch or tag on the hub (default: main)")


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt.interop.opus.importer import import_marian

    model = import_marian(args.model, args.out, args.direction, args.revision)
    print(f"Wrote {args.out}, which translates {model.config.direction}. To use it, pass that directory as --model.")
