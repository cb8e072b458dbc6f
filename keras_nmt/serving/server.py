"""Binding the socket and running the app under Uvicorn."""

import gc
import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from keras_nmt.errors import Parameter, UserError
from keras_nmt.serving.app import create_app
from keras_nmt.serving.model_registry import ModelRegistry, load_models
from keras_nmt.serving.settings import ServerConfig

logger = logging.getLogger(__name__)

_KEEP_ALIVE_SECONDS = 75  # longer than proxies' idle timeouts, so that a connection never closes during a request


class TranslationServer(uvicorn.Server):
    """A Uvicorn server that logs no request data.

    Args:
        app: The ASGI application.
        listener: A bound socket that is not listening yet.
    """

    def __init__(self, app: FastAPI, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,  # Uvicorn's default closes every logging handler of the process
            log_level="warning",
            access_log=False,  # some clients put their text and API key in the query string
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self.listener = listener

    def serve_forever(self) -> None:
        """Accept requests until `handle_exit` is called, and return when those in flight are complete."""
        # By default, a translation that holds the GIL blocks the event loop for 5 ms after each read and write.
        sys.setswitchinterval(0.001)
        gc.freeze()  # otherwise each full collection traverses all of TensorFlow's objects while clients wait
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote bytes of the request
        self.listener.listen(self.config.backlog)
        host, port = self.listener.getsockname()[:2]
        logger.info("Serving at http://%s:%d/ (Ctrl-C stops)", f"[{host}]" if ":" in host else host, port)
        self.run([self.listener])


@contextmanager
def create_server(
    config: ServerConfig,
    model_paths: Sequence[Path] | None = None,
    engine: str = "keras",
    precision: str | None = None,
    format_parameter: Callable[[Parameter], str] = str,
) -> Iterator[TranslationServer]:
    """Bind the socket, load and warm up the models, and yield a server. The socket is closed after the block.

    Args:
        config: The server's configuration.
        model_paths: The model directories to serve. Defaults to the shipped model.
        engine: "keras" or "ct2".
        precision: The engine's precision, or None for its default.
        format_parameter: Formats the server's parameters in error responses.

    Raises:
        UserError: If the address is unavailable, or public without an API key, or if a model cannot be loaded.
    """
    with bind_socket(config.host, config.port) as listener:
        config = replace(config, is_public=not ip_address(listener.getsockname()[0]).is_loopback)
        models = load_models(model_paths, engine, precision)
        app = create_app(ModelRegistry(models), config, format_parameter)
        for model in models:
            model.warm_up()
        yield TranslationServer(app, listener)


def bind_socket(host: str, port: int) -> socket.socket:
    """Bind without listening: a port in use is reported immediately, and a proxy skips a server that is loading."""
    try:
        # IPv4 sorts first. Some clients resolve `localhost` only to it.
        family, socket_type, protocol, _, address = min(
            socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        )
        with ExitStack() as cleanup_stack:
            listener = cleanup_stack.enter_context(socket.socket(family, socket_type, protocol))
            if os.name == "posix":  # lets a restart rebind immediately; on Windows two servers could share the port
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            cleanup_stack.pop_all()
    except (OSError, UnicodeError) as error:
        raise UserError(
            t"Cannot listen on {host}, port {port}: {error}. Choose another {Parameter('host')} or {Parameter('port')}."
        ) from None
    return listener
