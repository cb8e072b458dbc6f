"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any

from keras_nmt.decoding.options import SearchOptions
from keras_nmt.errors import UserError

_SEARCH_FLAGS = {
    "beam": (int, "1 is greedy search"),
    "length_penalty": (float, "outputs are ranked by log-probability / length^X"),
    "min_length": (int, "the minimum number of tokens in a translation"),
    "repetition_penalty": (float, "multiplies the log-probability of a token that is already in the output"),
    "no_repeat_ngram": (int, "forbid repeating an n-gram of N tokens; 0 allows it"),
    "temperature": (float, "sample, from probabilities raised to the power 1/X"),
    "top_k": (int, "sample among the N likeliest tokens"),
    "top_p": (float, "sample among the likeliest tokens whose total probability is X"),
    "seed": (int, "makes sampling reproducible"),
    "batch_size": (int, "sentences per batch"),
}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """Add --encoding and --columns."""
    parser.add_argument(
        "--encoding", metavar="NAME", help="of the files, such as gb18030 (default: utf-8, or as XML declares)"
    )
    parser.add_argument("--columns", metavar="ZH,EN", help="the two columns, by number or name, where that is unclear")


def add_corpus_options(parser: argparse.ArgumentParser, include_augmentation: bool = True) -> None:
    """Add the flags that override the config. Each flag's `dest` is its dotted config key."""
    file_list_kwargs: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "FILE"}
    parser.add_argument(
        "--data",
        dest="data.train",
        **file_list_kwargs,
        help="corpus files, or tatoeba, ted, news-commentary or iwslt2017",
    )
    parser.add_argument(
        "--dev", dest="data.dev", **file_list_kwargs, help="pairs to validate on (default: held out of --data)"
    )
    parser.add_argument("--test", dest="data.test", **file_list_kwargs, help="pairs for the final score")
    parser.add_argument("--direction", choices=("zh-en", "en-zh", "both"), help="default: both")
    parser.add_argument(
        "--config",
        type=Path,
        action="append",
        metavar="FILE",
        help="YAML settings; see docs/configuration.md. Repeat it to merge files, the last taking precedence",
    )
    add_reading_options(parser)
    if include_augmentation:
        add_argument = parser.add_argument_group("augmentation").add_argument
        add_argument(
            "--deletion", dest="augment.deletion", type=float, metavar="RATE", help="of source tokens, such as 0.1"
        )
        add_argument(
            "--synonyms", dest="augment.synonyms", type=float, metavar="RATE", help="of source words, such as 0.1"
        )
        add_argument(
            "--thesaurus", dest="augment.thesaurus", metavar="FILE", help="default: the model's nearest embeddings"
        )
        add_argument(
            "--thesaurus-encoding", dest="augment.thesaurus_encoding", metavar="NAME", help="default: --encoding"
        )
        add_argument(
            "--monolingual",
            dest="augment.monolingual",
            **file_list_kwargs,
            help="target-language text to translate back",
        )
        add_argument(
            "--back-translator", dest="augment.back_translator", metavar="DIR", help="default: the shipped model"
        )


def build_config_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Merge the --config files and then the flags into one nested dict of config overrides."""
    from keras_nmt.config import Config, merge_overrides, migrate_settings, read_settings

    flag_values = vars(args) | {"data.encoding": args.encoding, "data.columns": args.columns}
    flag_overrides: dict[str, Any] = {}
    for name, value in flag_values.items():
        section, _, key = name.partition(".")
        if value is not None and section in Config.model_fields:
            flag_overrides = merge_overrides(flag_overrides, {section: {key: value} if key else value})
    if not args.config:
        return flag_overrides
    from keras_nmt.models.input_paths import restore_paths

    file_overrides = (
        restore_paths(migrate_settings(read_settings(path), same_run=False), path) for path in args.config
    )
    return merge_overrides(*file_overrides, flag_overrides)


def add_model_option(parser: argparse.ArgumentParser) -> None:
    """Add a --model that takes one directory."""
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model directory (default: the shipped model)")


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `load_translator` reads: a repeatable --model, --engine and --precision."""
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        metavar="DIR",
        help="a model directory or checkpoint (default: the shipped model); repeat it for an ensemble",
    )
    add_engine_and_precision_options(parser)


def add_engine_and_precision_options(parser: argparse.ArgumentParser) -> None:
    """Add --engine and --precision."""
    parser.add_argument("--engine", choices=("keras", "ct2"), default="keras", help="ct2 is faster (default: keras)")
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16", "float16", "int8"),
        help="default: float32, or int8 for ct2",
    )


def add_search_options(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each decoding option."""
    group = parser.add_argument_group("decoding")
    for name, (value_type, help_text) in _SEARCH_FLAGS.items():
        default = getattr(SearchOptions, name)
        help_text += "" if default is None else f" (default: {default})"
        group.add_argument(
            f"--{name.replace('_', '-')}", type=value_type, metavar="N" if value_type is int else "X", help=help_text
        )


def parse_search_options(args: argparse.Namespace) -> dict[str, Any]:
    """Validate the decoding flags that were passed, and return them as keyword arguments of `SearchOptions`."""
    options = {name: getattr(args, name) for name in _SEARCH_FLAGS if getattr(args, name) is not None}
    if SearchOptions(**options).is_sampling and options.get("beam", 1) > 1:
        raise UserError("Sampling replaces beam search. Omit --beam.")
    return options


def load_translator(args: argparse.Namespace) -> Any:
    """Configure the process for inference, and load the model that the engine options select."""
    from keras_nmt import Translator, runtime

    runtime.tune_process()
    return Translator.load(args.model, args.engine, args.precision)
