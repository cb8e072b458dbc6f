"""The request and response schemas: LibreTranslate's, with additional fields."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from keras_nmt.errors import UserError

MAX_ALTERNATIVES = 10
MAX_GLOSSARY_TERMS = 1000
MAX_TERM_CHARACTERS = 200

ShortString = Annotated[str, Field(max_length=255)]
GlossaryTerm = Annotated[str, Field(max_length=MAX_TERM_CHARACTERS)]
# A form can contain an object only as a JSON string.
GlossaryTerms = Annotated[
    dict[GlossaryTerm, GlossaryTerm],
    Field(max_length=MAX_GLOSSARY_TERMS),
    BeforeValidator(lambda value: from_json(value) if isinstance(value, str) else value),
]
ApiKey = Annotated[str | None, Field(description="Required if the server has a key, unless sent as a bearer token.")]


class SearchFields(BaseModel):
    """The fields of `SearchOptions` that a request may set. `SearchOptions` validates their ranges."""

    model_config = ConfigDict(allow_inf_nan=False)

    beam: int | None = Field(None, description="1 is greedy search. Default: the server's beam size.")
    length_penalty: float | None = Field(None, description="From 0 to 2. Higher favours longer translations.")
    temperature: float | None = Field(None, description="Sample at this temperature rather than search.")
    top_k: int | None = Field(None, description="Sample among this many of the likeliest tokens.")
    top_p: float | None = Field(None, description="Sample among the likeliest tokens with this total probability.")
    seed: int | None = Field(None, description="Makes sampling reproducible.")


class TranslateRequest(SearchFields):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "你好", "source": "auto", "target": "en"}]})

    q: str | list[str] = Field(description="A text, or a list of texts.")
    source: ShortString = Field("auto", description="en, zh or auto.")
    target: ShortString = Field("auto", description="en, zh, zh-Hant, or auto for the other language of each text.")
    format: Literal["text", "html"] = Field("text", description="With html, the markup is kept.")
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES, description="At most this many other translations.")
    alignment: bool = Field(False, description="Also return the word alignment.")
    glossary: GlossaryTerms = Field(
        default_factory=dict, description="GlossaryTerms and their translations, used in both directions."
    )
    model: ShortString | None = Field(
        None, description="A name from /health. Default: the first that supports the direction."
    )
    api_key: ApiKey = None

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class DetectRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"q": "你好"}]})

    q: str = Field(description="A text.")
    api_key: ApiKey = None


class Detection(TypedDict):
    language: str
    confidence: Annotated[float, Field(description="From 0 to 100.")]


class Link(TypedDict):
    """Two [start, end) ranges, counted in code points."""

    source: tuple[int, int]
    target: tuple[int, int]


class TranslationResponse(TypedDict):
    """The response for one text."""

    translatedText: str
    detectedLanguage: NotRequired[Detection]
    alternatives: NotRequired[list[str]]
    alignment: NotRequired[list[Link]]


class BatchTranslationResponse(TypedDict):
    """The response for a list of texts."""

    translatedText: list[str]
    detectedLanguage: NotRequired[list[Detection]]
    alternatives: NotRequired[list[list[str]]]
    alignment: NotRequired[list[list[Link]]]


class LanguageEntry(TypedDict):
    code: str
    name: str
    targets: list[str]


class ModelEntry(TypedDict):
    name: str
    targets: list[str]
    aligns: bool


class Health(TypedDict):
    status: Literal["ok"]
    version: str
    models: list[ModelEntry]


class ErrorResponse(TypedDict):
    error: str


def parse_request[RequestT: BaseModel](request_class: type[RequestT], fields: dict[str, Any]) -> RequestT:
    """Validate `fields`. Nulls are ignored, as are unknown fields, which clients send for other servers.

    Raises:
        UserError: For the first field that is missing or invalid.
    """
    try:
        return request_class.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as validation_error:
        error = validation_error.errors(include_input=False)[0]
        field_name = error["loc"][0]
        if field_name == "q" and request_class is TranslateRequest:
            raise UserError("The request needs q: a string, or a list of strings.") from None
        raise UserError(f"Invalid {field_name}: {error['msg']}.") from None


def describe_request_body(request_class: type[BaseModel]) -> dict[str, Any]:
    """Return the OpenAPI `requestBody`. FastAPI generates one for JSON or for forms, but not for both."""
    media_types = ("application/json", "application/x-www-form-urlencoded", "multipart/form-data")
    content = {media_type: {"schema": request_class.model_json_schema()} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}
