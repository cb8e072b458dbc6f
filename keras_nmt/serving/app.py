"""The routes of the HTTP API and the web page."""

import mimetypes
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from keras_nmt import __version__
from keras_nmt.errors import Parameter
from keras_nmt.serving import schema
from keras_nmt.serving.async_utils import run_while_connected
from keras_nmt.serving.language_detection import detect_language
from keras_nmt.serving.middleware import RequestMiddleware, ServerMetrics, check_api_key, create_error_response
from keras_nmt.serving.model_registry import ModelRegistry
from keras_nmt.serving.request_parsing import read_fields
from keras_nmt.serving.service import TranslationService, is_short_input
from keras_nmt.serving.settings import ServerConfig

_PAGE_DIRECTORY = Path(__file__).parent / "page"
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'"}
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status_code: {"model": schema.ErrorResponse, "description": description}
    for status_code, description in {
        400: "A field is missing or invalid",
        403: "The API key is wrong, or the request is cross-origin",
        413: "The body is too large, or has too many texts",
        503: "The queue is full",
    }.items()
}


def create_app(
    registry: ModelRegistry, config: ServerConfig, format_parameter: Callable[[Parameter], str] = str
) -> FastAPI:
    """Create the ASGI application.

    Args:
        registry: The models to serve.
        config: The defaults, limits and access control.
        format_parameter: Formats the server's parameters in error responses, for example as command-line flags.

    Raises:
        UserError: If `config.cache` is invalid.
    """
    metrics = ServerMetrics()
    service = TranslationService(registry, config, metrics)
    handle_error = partial(create_error_response, format_parameter=format_parameter)

    @asynccontextmanager
    async def close_cache_on_shutdown(_: FastAPI) -> AsyncIterator[None]:
        yield
        if service.cache:
            await service.cache.close()

    app = FastAPIOffline(  # plain FastAPI loads the documentation's scripts from a CDN
        title="keras-nmt",
        summary="Chinese⇄English translation, compatible with LibreTranslate's API.",
        version=__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=close_cache_on_shutdown,
        exception_handlers={HTTPException: handle_error},
    )
    app.add_middleware(RequestMiddleware, config=config, metrics=metrics, handle_error=handle_error)
    if config.allowed_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=config.allowed_origins, allow_methods=["POST"], allow_headers=["*"]
        )
    _add_translation_routes(app, service)
    _add_monitoring_routes(app, service)
    _add_page_routes(app)
    return app


# A route's `name` determines its OpenAPI operation id, from which generated clients name their methods.
def _add_translation_routes(app: FastAPI, service: TranslationService) -> None:
    async def read_request[RequestT: BaseModel](request: Request, request_class: type[RequestT]) -> RequestT:
        fields = await read_fields(request, service.config)
        check_api_key(request, service.config, fields.get("api_key"))
        return schema.parse_request(request_class, fields)

    @app.post(
        "/translate",
        name="translate",
        response_model=schema.TranslationResponse | schema.BatchTranslationResponse,
        responses=_ERROR_RESPONSES,
        openapi_extra=schema.describe_request_body(schema.TranslateRequest),
    )
    async def handle_translate(request: Request) -> Response:
        """Translate a text or a list of texts. For a list, each field of the response is a list."""
        translate_request = await read_request(request, schema.TranslateRequest)
        coroutine = service.translate_request(translate_request)
        body = await (coroutine if is_short_input(translate_request.texts) else run_while_connected(request, coroutine))
        return Response(to_json(body), media_type="application/json")

    @app.post(
        "/detect",
        name="detect_language",
        responses=_ERROR_RESPONSES,
        openapi_extra=schema.describe_request_body(schema.DetectRequest),
    )
    async def handle_detect(request: Request) -> list[schema.Detection]:
        """Classify a text as Chinese or English by its script."""
        return [detect_language((await read_request(request, schema.DetectRequest)).q)]

    @app.get("/languages", name="languages")
    async def list_languages() -> list[schema.LanguageEntry]:
        """List each source language with its target languages."""
        return service.registry.describe_languages()


def _add_monitoring_routes(app: FastAPI, service: TranslationService) -> None:
    @app.get("/health", name="health")
    @app.head("/health", include_in_schema=False)
    async def get_health() -> schema.Health:
        """List the models. The server responds only after they are loaded."""
        return {"status": "ok", "version": __version__, "models": service.registry.describe_models()}

    @app.get("/metrics", name="metrics", response_class=Response)
    async def get_metrics(request: Request) -> Response:
        """Return the metrics in Prometheus's text format."""
        check_api_key(request, service.config, request.query_params.get("api_key"))
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_page_routes(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry often has text/plain, which browsers reject
    app.mount("/page", StaticFiles(directory=_PAGE_DIRECTORY))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_index_page() -> FileResponse:
        return FileResponse(_PAGE_DIRECTORY / "index.html", headers=_PAGE_HEADERS)
