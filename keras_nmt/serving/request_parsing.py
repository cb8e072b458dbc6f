"""Parsing a request's fields from JSON, a URL-encoded or multipart form, or the query string.

Starlette's `request.form()` is not used: it decodes unescaped UTF-8 as Latin-1, and accepts invalid UTF-8.
"""

import asyncio
import io
from typing import Any
from urllib.parse import parse_qsl

import python_multipart
from fastapi import HTTPException, Request
from pydantic_core import from_json

from keras_nmt.errors import UserError
from keras_nmt.serving.settings import ServerConfig

UPLOAD_TIMEOUT_SECONDS = 60  # a stalled upload must not block shutdown
_MAX_OPTION_FIELDS = 50  # form fields allowed in addition to `max_texts`


async def read_fields(request: Request, config: ServerConfig) -> dict[str, Any]:
    """Return the fields of the query string, overridden by those of the body.

    Raises:
        UserError: If the request is malformed or not UTF-8.
        HTTPException: 408 if the upload times out, or 413 if it exceeds a limit of `config`.
    """
    body = await _read_body(request, config.max_body)
    content_type = request.headers.get("content-type", "")
    media_type = content_type.partition(";")[0].strip().lower()
    max_fields = config.max_texts + _MAX_OPTION_FIELDS
    try:
        fields = _group_fields(_parse_urlencoded(request.scope["query_string"].decode(), max_fields))
        if media_type == "multipart/form-data":
            return fields | _group_fields(_parse_multipart(body, content_type, max_fields))
        text = body.decode("utf-8-sig")
        # By default `curl -d` labels JSON as a form, and `fetch` labels it as text/plain.
        if text.lstrip().startswith("{") or (text and media_type.endswith("json")):
            return fields | _parse_json_object(text)
        return fields | _group_fields(_parse_urlencoded(text, max_fields))
    except UnicodeError:
        raise UserError("The request is not UTF-8. Encode its text as UTF-8.") from None


async def _read_body(request: Request, max_bytes: int) -> bytearray:
    body, content_length = bytearray(), int(request.headers.get("content-length", 0))
    if content_length <= max_bytes:
        try:
            async with asyncio.timeout(UPLOAD_TIMEOUT_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > max_bytes:
                        break
        except TimeoutError:
            raise HTTPException(408, f"The request did not arrive within {UPLOAD_TIMEOUT_SECONDS} seconds.") from None
    if max(content_length, len(body)) > max_bytes:
        raise HTTPException(413, f"The request is over the limit of {max_bytes:,} bytes. Split the text.")
    return body


def _parse_json_object(text: str) -> dict[str, Any]:
    try:
        fields = from_json(text, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise UserError(f"The request is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise UserError('The request must be a JSON object, such as {"q": "你好"}.')
    return fields


def _parse_urlencoded(text: str, max_fields: int) -> list[tuple[str, str]]:
    _check_field_count(text.count("&") + 1, max_fields)
    return parse_qsl(text, keep_blank_values=True, errors="strict") if text else []


def _parse_multipart(body: bytearray, content_type: str, max_fields: int) -> list[tuple[str, str]]:
    parts: list[tuple[bytes, bytes]] = []

    def add_part(name: bytes | None, value: bytes | None) -> None:
        parts.append((name or b"", value or b""))
        _check_field_count(len(parts), max_fields)

    def add_field(field: Any) -> None:
        add_part(field.field_name, field.value)

    def add_file(file: Any) -> None:  # as `curl -F q=@notes.txt` sends
        file.file_object.seek(0)
        add_part(file.field_name, file.file_object.read())

    try:
        headers = {"Content-Type": content_type.encode("latin-1")}
        python_multipart.parse_form(headers, io.BytesIO(body), add_field, add_file)
    except ValueError:
        raise UserError("The request is not a valid multipart form.") from None
    return [(name.decode(), value.decode("utf-8-sig")) for name, value in parts]


def _check_field_count(field_count: int, max_fields: int) -> None:
    if field_count > max_fields:
        raise HTTPException(413, f"The form is over the limit of {max_fields:,} fields. Split the request.")


def _group_fields(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """A repeated field becomes a list, and an empty field other than `q` is dropped."""
    values_by_name: dict[str, list[str]] = {}
    for name, value in pairs:
        if value or name == "q":
            values_by_name.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in values_by_name.items()}
