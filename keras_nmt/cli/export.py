"""Write a model for other applications, and check the result against the original."""

import argparse
from pathlib import Path

from keras_nmt.cli.options import add_model_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_option(parser)
    parser.add_argument("--format", required=True, choices=("h5", "keras", "savedmodel", "ct2"))
    parser.add_argument("--out", type=Path, required=True, metavar="PATH", help="a new file (h5, keras) or directory")
    parser.add_argument(
        "--precision", choices=("float32", "float16", "int8"), help="of ct2's weights (default: int8 if it is accurate)"
    )


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt.interop.export import export_model
    from keras_nmt.models.model_directory import ModelDirectory

    dictionary_directory = export_model(ModelDirectory.open(args.model), args.format, args.out, args.precision)
    print(f"Wrote and checked {args.out}, with its dictionaries in {dictionary_directory}.")
