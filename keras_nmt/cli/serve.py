"""Serve translations over a LibreTranslate-compatible HTTP API, with a web page."""

import argparse
import os
import signal
from pathlib import Path

from keras_nmt.cli.messages import format_flag
from keras_nmt.cli.options import add_engine_and_precision_options
from keras_nmt.errors import Parameter
from keras_nmt.extras import require_extra
from keras_nmt.serving.settings import API_KEY_VARIABLE, ServerConfig

_REQUIRED_MODULES = (
    "fastapi",
    "fastapi_offline",
    "uvicorn",
    "python_multipart",
    "prometheus_client",
    "cachetools",
    "redis",
)
_LIMIT_DESCRIPTIONS = {
    "max_body": "bytes in a request",
    "max_texts": "texts in a request",
    "max_beam": "the largest beam size that a request may set",
    "max_queue": "requests in progress or queued; more get 503",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=ServerConfig.host, help="the address to listen on (default: %(default)s)")
    _add_integer_option(parser, "port", "0 selects any free port")
    parser.add_argument(
        "--model",
        type=Path,
        action="append",
        metavar="DIR",
        help="repeat it to serve several, each named after its directory (default: the shipped model)",
    )
    _add_integer_option(parser, "beam", "for requests that set none")
    add_engine_and_precision_options(parser)
    _add_integer_option(parser, "batch_size", "1 disables batching")
    parser.add_argument(
        "--cache", default=ServerConfig.cache, metavar="memory|off|redis://…", help="default: %(default)s"
    )
    _add_access_options(parser.add_argument_group("access"))
    limits_group = parser.add_argument_group("limits")
    for name, description in _LIMIT_DESCRIPTIONS.items():
        _add_integer_option(limits_group, name, description)


def run_command(args: argparse.Namespace) -> None:
    require_extra("serve", *_REQUIRED_MODULES)
    from keras_nmt import runtime
    from keras_nmt.serving.server import create_server

    config = _build_server_config(args)
    runtime.tune_process()
    with create_server(config, args.model, args.engine, args.precision, format_flag) as server:
        # Uvicorn re-raises the signal after a graceful shutdown, which would otherwise give a non-zero exit status.
        signal.signal(signal.SIGTERM, server.handle_exit)
        server.serve_forever()


def _add_integer_option(parser: argparse._ActionsContainer, name: str, description: str) -> None:
    flag, default = format_flag(Parameter(name)), getattr(ServerConfig, name)
    parser.add_argument(flag, type=int, default=default, metavar="N", help=f"{description} (default: %(default)s)")


def _add_access_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--api-key", metavar="KEY", help=f"that clients must send; {API_KEY_VARIABLE} keeps it out of process lists"
    )
    group.add_argument("--no-api-key", action="store_true", help="serve without a key although --host is not loopback")
    group.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="a local proxy's host name")
    group.add_argument(
        "--allow-origin", action="append", default=[], metavar="URL", help="an origin whose pages may call the API"
    )


def _build_server_config(args: argparse.Namespace) -> ServerConfig:
    return ServerConfig(
        host=args.host,
        port=args.port,
        beam=args.beam,
        batch_size=args.batch_size,
        cache=args.cache,
        api_key=os.environ.get(API_KEY_VARIABLE) if args.api_key is None else args.api_key,
        allow_anonymous=args.no_api_key,
        allowed_hosts=[host.lower() for host in args.allow_host],
        allowed_origins=[origin.lower().rstrip("/") for origin in args.allow_origin],
        **{name: getattr(args, name) for name in _LIMIT_DESCRIPTIONS},
    )
