"""Access control, JSON error responses and metrics for HTTP requests."""

import hmac
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as ASGIMessage

from keras_nmt.errors import Message, Parameter, UserError
from keras_nmt.serving.schema import TranslateRequest
from keras_nmt.serving.settings import ServerConfig

logger = logging.getLogger(__name__)

_LABELED_PATHS = {"/", "/translate", "/detect", "/languages", "/health", "/metrics"}
_CLIENT_CLOSED_STATUS = 499  # nginx's status code; it appears only in the metrics
_SECURITY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]
_LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # seconds
_BATCH_SIZE_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 128)


class ServerMetrics:
    """The Prometheus metrics of one server. No label contains client input."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.request_count = Counter("keras_nmt_requests", "Completed requests", ["path", "status"], registry=registry)
        self.request_seconds = Histogram(
            "keras_nmt_request_seconds", "Request latency", ["path"], buckets=_LATENCY_BUCKETS, registry=registry
        )
        self.queue_length = Gauge("keras_nmt_queue_requests", "Requests in progress or queued", registry=registry)
        self.batch_size = Histogram(
            "keras_nmt_batch_size", "Texts in a batch", buckets=_BATCH_SIZE_BUCKETS, registry=registry
        )
        self.cache_hits = Counter("keras_nmt_cache_hits", "Texts found in the cache", registry=registry)
        self.cache_misses = Counter("keras_nmt_cache_misses", "Texts not found in the cache", registry=registry)
        self.cache_errors = Counter("keras_nmt_cache_errors", "Calls to Redis that failed", registry=registry)


class RequestMiddleware:
    """Checks Host and Origin, adds security headers, records metrics and converts exceptions to responses.

    It is plain ASGI, because FastAPI's `@app.middleware` would cost more than the rest of a request's handling.

    Args:
        app: The wrapped application.
        config: The access control settings.
        metrics: Receives the request count and latency.
        handle_error: Creates the response for an exception.
    """

    def __init__(
        self,
        app: ASGIApp,
        config: ServerConfig,
        metrics: ServerMetrics,
        handle_error: Callable[[Request, Exception], Awaitable[JSONResponse]],
    ) -> None:
        self.app = app
        self.config = config
        self.metrics = metrics
        self.handle_error = handle_error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start_time, request = time.perf_counter(), Request(scope)
        path_label = scope["path"] if scope["path"] in _LABELED_PATHS else "other"

        async def send_with_metrics(message: ASGIMessage) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
                self.metrics.request_count.labels(path_label, message["status"]).inc()
                self.metrics.request_seconds.labels(path_label).observe(time.perf_counter() - start_time)
            await send(message)

        try:
            _check_host_and_origin(request, self.config)
            await self.app(scope, receive, send_with_metrics)
        except Exception as error:
            response = await self.handle_error(request, error)
            await response(scope, receive, send_with_metrics)


async def create_error_response(
    _: Request, error: Exception, format_parameter: Callable[[Parameter], str]
) -> JSONResponse:
    """Convert `error` to LibreTranslate's `{"error": reason}`. `format_parameter` formats the server's parameters."""

    def format_field_or_parameter(parameter: Parameter) -> str:
        is_request_field = parameter.name in TranslateRequest.model_fields
        return str(parameter) if is_request_field else format_parameter(parameter)

    if isinstance(error, StarletteHTTPException):
        reason = Message(error.detail).render(format_field_or_parameter)
        return JSONResponse({"error": reason}, error.status_code, error.headers)
    if isinstance(error, UserError):
        return JSONResponse({"error": error.message.render(format_field_or_parameter)}, 400)
    if isinstance(error, ClientDisconnect):
        return JSONResponse({"error": "The client closed the connection."}, _CLIENT_CLOSED_STATUS)
    # The exception's message is omitted, because it may quote the request's text.
    stack_trace = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s at:\n%s", type(error).__name__, stack_trace)
    return JSONResponse({"error": "Internal server error. The server's log has the stack trace."}, 500)


def check_api_key(request: Request, config: ServerConfig, field_value: object = None) -> None:
    """Authenticate a request, if `config.api_key` is set.

    Args:
        request: The request, which may have the key as a bearer token.
        config: The server's configuration.
        field_value: The request's `api_key` field, in which LibreTranslate's clients send the key.

    Raises:
        HTTPException: 403 if neither matches. LibreTranslate's clients expect it rather than 401.
    """
    if not config.api_key:
        return
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    bearer_token = token if scheme.lower() == "bearer" else None
    received_keys = [key for key in (field_value, bearer_token) if isinstance(key, str)]
    if not any(hmac.compare_digest(key.encode(), config.api_key.encode()) for key in received_keys):
        reason = "The API key is missing or wrong. Send it as api_key, or as a bearer token."
        raise HTTPException(403, reason, {"WWW-Authenticate": "Bearer"})


def _check_host_and_origin(request: Request, config: ServerConfig) -> None:
    """Reject DNS rebinding and cross-site POSTs, to which a server without an API key is exposed."""
    if config.api_key:
        return
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not config.is_public and not _is_allowed_host(host, config):
        hint = t"Start the server with {Parameter('allowed_hosts', 'NAME')}."
        raise HTTPException(403, t"The request's Host header is not allowed. {hint}")
    if origin and request.method == "POST" and not _is_allowed_origin(origin, host, request, config):
        hint = t"Start the server with {Parameter('allowed_origins', 'URL')}."
        raise HTTPException(403, t"Cross-origin requests are not allowed. {hint}")


def _is_allowed_host(host: str, config: ServerConfig) -> bool:
    """DNS rebinding needs a domain name that the site controls, so an IP address or localhost is safe."""
    try:
        hostname = (urlsplit(f"//{host}").hostname or "localhost").removesuffix(".")
        if hostname != "localhost" and not hostname.endswith(".localhost") and hostname not in config.allowed_hosts:
            ip_address(hostname)
    except ValueError:
        return False
    return True


def _is_allowed_origin(origin: str, host: str, request: Request, config: ServerConfig) -> bool:
    scheme, _, origin_host = origin.partition("://")
    return (
        origin_host == host
        or request.headers.get("sec-fetch-site") == "same-origin"  # our page, behind a proxy that rewrites Host
        or scheme not in ("http", "https", "null")  # an extension or an app that the user installed
        or not {origin, "*"}.isdisjoint(config.allowed_origins)
    )
