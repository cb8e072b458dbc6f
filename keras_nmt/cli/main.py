"""The `keras-nmt` command, which train.py and translate.py call too."""

import argparse
import io
import logging
import os
import sys
import time
from contextlib import suppress
from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import Any, NoReturn

from keras_nmt import __version__
from keras_nmt.cli.messages import log_to_stderr
from keras_nmt.cli.paths import StoreAction, check_output_paths
from keras_nmt.cli.termination import Terminated, raise_on_termination
from keras_nmt.errors import Message, UserError
from keras_nmt.files import STORAGE_ERRNOS, get_cache_root

logger = logging.getLogger(__name__)

COMMANDS = "train translate prepare evaluate score average export import report ablate serve check"
_SIGINT_EXIT_STATUS = 130


class _ArgumentParser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.register("action", None, StoreAction)  # the default action

    def error(self, message: str) -> NoReturn:
        hint = " Files follow an option such as --data; quote a path with spaces." * message.startswith("unrecognized")
        self.exit(2, f"Error: {message}.{hint} See --help.\n")


def main(arguments: list[str] | None = None) -> None:
    """Run a command.

    Args:
        arguments: The command's name and its arguments. Defaults to `sys.argv[1:]`.

    Raises:
        SystemExit: With a non-zero status if the command fails or is interrupted.
    """
    start_time = time.monotonic()
    _configure_output_streams()
    args = _build_parser().parse_args(arguments)
    args.start_time = start_time
    with log_to_stderr():
        _dispatch_command(args)


def _configure_output_streams() -> None:
    """Files and pipes get UTF-8 in any locale, with untranslated line endings. A terminal keeps its encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() and stream.encoding != "ascii" else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="")


def _build_parser() -> argparse.ArgumentParser:
    parser = _ArgumentParser(prog="keras-nmt", description="Chinese⇄English neural machine translation.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS.split():
        module = import_module(f"keras_nmt.cli.{name}{'_' * iskeyword(name)}")
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run_command=module.run_command)
    return parser


def _dispatch_command(args: argparse.Namespace) -> None:
    """Call `args.run_command`, and convert each expected exception to a one-line message and an exit status."""
    output_path = getattr(args, "out", None) or getattr(args, "output", None)
    try:
        check_output_paths(args)
        with raise_on_termination():
            args.run_command(args)
            sys.stdout.flush()
    except Terminated as termination:
        detail = f" before {output_path} was complete" if output_path else ""
        with suppress(OSError):  # after SIGHUP the terminal is closed
            logger.error("Stopped by %s%s.", termination.signal_number.name, detail)
        sys.exit(128 + termination.signal_number)
    except KeyboardInterrupt:
        sys.exit(_SIGINT_EXIT_STATUS)
    except BrokenPipeError:  # as in `translate.py -i big.txt | head`
        _discard_stdout()
        sys.exit(1)
    except UserError as error:
        logger.error(Message(t"Error: {error}"))
        sys.exit(1)
    except OSError as error:
        logger.error("Error: %s", _describe_os_error(error, output_path))
        sys.exit(1)


def _describe_os_error(error: OSError, output_path: Path | None) -> str:
    if error.errno not in STORAGE_ERRNOS:
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    try:
        sys.stdout.flush()
    except OSError:
        _discard_stdout()
        output_path = None
    path = error.filename or output_path or "standard output"
    is_in_cache = Path(path).is_relative_to(get_cache_root())
    alternative = "set KERAS_NMT_CACHE to another directory" if is_in_cache else "write to another disk"
    return f"Cannot write {path}: {error.strerror}. Free some space, or {alternative}."


def _discard_stdout() -> None:
    """Otherwise the interpreter's flush at exit would fail again, and print the exception."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
