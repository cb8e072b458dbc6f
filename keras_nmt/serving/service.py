"""Translating a validated request: limits, model selection, cache lookup and scheduling."""

import asyncio
import hashlib
import json
from collections import defaultdict
from dataclasses import asdict
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter
from anyio.from_thread import BlockingPortal
from fastapi import HTTPException
from pydantic import TypeAdapter, ValidationError

from keras_nmt.decoding.options import SearchOptions
from keras_nmt.errors import UserError
from keras_nmt.runtime import get_cpu_count
from keras_nmt.serving.async_utils import map_concurrently, run_in_thread
from keras_nmt.serving.batching import BatchScheduler, ScheduledEngine
from keras_nmt.serving.caches import create_cache
from keras_nmt.serving.language_detection import detect_language, get_opposite_code, normalize_language_code
from keras_nmt.serving.middleware import ServerMetrics
from keras_nmt.serving.model_registry import ModelRegistry, ServedModel, select_model
from keras_nmt.serving.schema import Detection, SearchFields, TranslateRequest, TranslationResponse
from keras_nmt.serving.settings import ServerConfig
from keras_nmt.text.glossary import Glossary
from keras_nmt.translation.documents import translate_document
from keras_nmt.translation.translator import Translator

MAX_SHORT_INPUT_CHARACTERS = 300  # texts up to this total length are one job; longer ones are sliced
MAX_ALIGNED_CHARACTERS = 50_000  # every head's attention weights stay in memory until the last sentence is done
_MAX_THREADS = 32  # per limiter; the threads mostly wait for the scheduler
_MAX_CONCURRENT_DOCUMENTS = 8  # per request
_RESPONSE_ADAPTER = TypeAdapter(TranslationResponse)


class TranslationTask:
    """A batch function for one model, target and set of options. Texts with the same task can share a batch.

    The arguments are hashable, so that `lru_cache` can return the same task to equal requests.

    Args:
        model: The model that translates.
        target_code: "en", "zh" or "zh-Hant".
        search_items: The (name, value) arguments of `SearchOptions`.
        alternative_count: The maximum number of alternative translations.
        include_alignment: Whether to compute word alignments.
        glossary_terms: The (term, translation) pairs.
    """

    def __init__(
        self,
        model: ServedModel,
        target_code: str,
        search_items: tuple[tuple[str, Any], ...],
        alternative_count: int,
        include_alignment: bool,
        glossary_terms: tuple[tuple[str, str], ...],
    ) -> None:
        self.model = model
        self.target_code = target_code
        self.search_kwargs = dict(search_items)
        self.alternative_count = alternative_count
        self.include_alignment = include_alignment
        self.glossary_terms = glossary_terms
        options = SearchOptions(**self.search_kwargs)
        self.is_sampling = options.is_sampling
        key_options = asdict(options) | {"batch_size": None}
        key_fields = [model.fingerprint, target_code, key_options, alternative_count, include_alignment, glossary_terms]
        self._digest = hashlib.sha256(json.dumps(key_fields, sort_keys=True).encode()).digest()

    def compute_cache_key(self, text: str) -> str:
        return "keras-nmt:" + hashlib.sha256(self._digest + text.encode()).hexdigest()

    @cached_property
    def glossary(self) -> Glossary | None:
        """Built lazily, so in a worker thread and not on the event loop."""
        return Glossary(self.glossary_terms) if self.glossary_terms else None

    def __call__(self, texts: list[str], translator: Translator | None = None) -> list[TranslationResponse]:
        """Translate `texts` with `translator`, which defaults to the model's."""
        translator = translator or self.model.translator
        options = {"glossary": self.glossary, **self.search_kwargs}
        if not self.alternative_count and not self.include_alignment:
            return [{"translatedText": text} for text in translator.translate(texts, self.target_code, **options)]
        translations = translator.translate_in_detail(
            texts, self.target_code, alternatives=self.alternative_count, alignment=self.include_alignment, **options
        )
        return [
            {
                "translatedText": translation.text,
                "alternatives": [alternative.text for alternative in translation.alternatives],
                "alignment": [{"source": link.source, "target": link.target} for link in translation.alignment],
            }
            for translation in translations
        ]


class TranslationService:
    """Translates requests through the cache and the batch scheduler.

    Args:
        registry: The models to serve.
        config: The defaults, limits and cache location.
        metrics: Receives the queue length, batch sizes and cache statistics.
    """

    def __init__(self, registry: ModelRegistry, config: ServerConfig, metrics: ServerMetrics) -> None:
        self.registry = registry
        self.config = config
        self.metrics = metrics
        self.cache = create_cache(config.cache, metrics.cache_errors.inc)
        self.scheduler = BatchScheduler(config.batch_size, get_cpu_count(), metrics.batch_size.observe)
        self.active_request_count = 0
        metrics.queue_length.set_function(lambda: self.active_request_count)
        self._get_shared_task = lru_cache(maxsize=64)(TranslationTask)
        # An HTML document's thread waits for a long text's thread, so a single limiter could deadlock.
        self._long_text_limiter = CapacityLimiter(_MAX_THREADS)
        self._html_limiter = CapacityLimiter(_MAX_THREADS)

    async def translate_request(self, request: TranslateRequest) -> dict[str, Any]:
        """Return the response body for `request`. Each field is a list if `request.q` is one.

        Raises:
            UserError: If a field has an invalid value.
            HTTPException: 413 if the request exceeds a size limit, or 503 if the queue is full.
        """
        self._check_limits(request)
        self.active_request_count += 1
        try:
            responses, detections = await self._route_and_translate(request)
        finally:
            self.active_request_count -= 1
        body: dict[str, list[Any]] = {"translatedText": [response["translatedText"] for response in responses]}
        if detections is not None:
            body["detectedLanguage"] = detections
        if request.alternatives:
            body["alternatives"] = [response.get("alternatives", []) for response in responses]
        if request.alignment:
            body["alignment"] = [response.get("alignment", []) for response in responses]
        return {name: values[0] for name, values in body.items()} if isinstance(request.q, str) else body

    def _check_limits(self, request: TranslateRequest) -> None:
        config = self.config
        if len(request.texts) > config.max_texts:
            raise HTTPException(413, f"q is over the limit of {config.max_texts:,} texts. Split the request.")
        if request.beam is not None and not 1 <= request.beam <= config.max_beam:
            raise UserError(f"The beam must be from 1 to {config.max_beam}; received {request.beam}.")
        if request.alignment and request.format == "html":
            raise UserError("Alignment requires plain text. Omit alignment or format.")
        if request.alignment and sum(map(len, request.texts)) > MAX_ALIGNED_CHARACTERS:
            reason = f"Alignment has a limit of {MAX_ALIGNED_CHARACTERS:,} characters. Split the request."
            raise HTTPException(413, reason)
        if self.active_request_count >= config.max_queue:
            reason = f"The server is at its limit of {config.max_queue:,} queued requests. Retry later."
            raise HTTPException(503, reason, {"Retry-After": "1"})

    async def _route_and_translate(
        self, request: TranslateRequest
    ) -> tuple[list[TranslationResponse], list[Detection] | None]:
        source_code, target_code = normalize_language_code(request.source), normalize_language_code(request.target)
        candidates = self.registry.find_models(request.model)
        detections = None if source_code else await _detect_languages(request)
        if target_code := target_code or _get_default_target(source_code, candidates):
            target_codes = [target_code] * len(request.texts)
        else:
            target_codes = list(map(_infer_target, detections or ()))
        texts_by_target: dict[str, list[str]] = defaultdict(list)
        for text, code in dict.fromkeys(zip(request.texts, target_codes, strict=True)):
            texts_by_target[code].append(text)

        responses_by_text: dict[str, TranslationResponse] = {}
        for code, texts in texts_by_target.items():
            task = self._get_task(request, select_model(code, candidates), code)
            if request.format == "html":
                translate_html = partial(self._translate_html, task)
                responses = await map_concurrently(translate_html, texts, _MAX_CONCURRENT_DOCUMENTS)
            else:
                responses = await self._translate_with_cache(task, texts)
            responses_by_text.update(zip(texts, responses, strict=True))
        return [responses_by_text[text] for text in request.texts], detections

    def _get_task(self, request: TranslateRequest, model: ServedModel, target_code: str) -> TranslationTask:
        overrides = {name: value for name in SearchFields.model_fields if (value := getattr(request, name)) is not None}
        search_items = tuple({"beam": self.config.beam, "batch_size": self.config.batch_size, **overrides}.items())
        alternative_count = request.alternatives if request.format == "text" else 0
        glossary_terms = tuple(request.glossary.items())
        arguments = (model, target_code, search_items, alternative_count, request.alignment, glossary_terms)
        task = self._get_shared_task(*arguments)
        # A batch deduplicates its texts, but two clients must get independent samples.
        return TranslationTask(*arguments) if task.is_sampling else task

    async def _translate_html(self, task: TranslationTask, document: str) -> TranslationResponse:
        def translate_in_thread(portal: BlockingPortal) -> str:
            def translate_passages(passages: list[str]) -> list[str]:
                responses = portal.call(self._translate_with_cache, task, passages)
                return [response["translatedText"] for response in responses]

            return translate_document(document, Path("q.html"), translate_passages, task.target_code)

        return {"translatedText": await run_in_thread(translate_in_thread, self._html_limiter)}

    async def _translate_with_cache(self, task: TranslationTask, texts: list[str]) -> list[TranslationResponse]:
        if self.cache is None or task.is_sampling:
            return await self._translate_texts(task, texts)
        keys = {text: task.compute_cache_key(text) for text in texts}
        cached_values = zip(keys, await self.cache.get_many(list(keys.values())), strict=True)
        responses = {text: response for text, value in cached_values if (response := _parse_cached_response(value))}
        uncached_texts = [text for text in keys if text not in responses]
        self.metrics.cache_hits.inc(len(responses))
        self.metrics.cache_misses.inc(len(uncached_texts))
        if uncached_texts:
            responses.update(zip(uncached_texts, await self._translate_texts(task, uncached_texts), strict=True))
            new_entries = {keys[text]: _RESPONSE_ADAPTER.dump_json(responses[text]) for text in uncached_texts}
            await self.cache.set_many(new_entries)
        return [responses[text] for text in texts]

    async def _translate_texts(self, task: TranslationTask, texts: list[str]) -> list[TranslationResponse]:
        if is_short_input(texts):
            return await self.scheduler.run_job(task, texts)
        translator = task.model.translator

        def translate_in_slices(portal: BlockingPortal) -> list[TranslationResponse]:
            engine = ScheduledEngine(translator.engine, self.scheduler, portal)
            return task(texts, Translator(translator.model_directory, engine, translator.retry_beam))

        return await run_in_thread(translate_in_slices, self._long_text_limiter)


def is_short_input(texts: list[str]) -> bool:
    """Return whether `texts` are short enough to be scheduled as one job."""
    return sum(map(len, texts)) <= MAX_SHORT_INPUT_CHARACTERS


async def _detect_languages(request: TranslateRequest) -> list[Detection]:
    def detect_each_language() -> list[Detection]:
        return [detect_language(text, request.format == "html") for text in request.texts]

    return detect_each_language() if is_short_input(request.texts) else await asyncio.to_thread(detect_each_language)


def _get_default_target(source_code: str | None, candidates: list[ServedModel]) -> str | None:
    """The opposite of `source_code`, or a unidirectional model's target. None means that it depends on each text."""
    if source_code:
        return get_opposite_code(source_code)
    target_languages = {language for model in candidates for language in model.target_languages}
    return target_languages.pop() if len(target_languages) == 1 else None


def _infer_target(detection: Detection) -> str:
    """A text without words is translated into English, as on the command line."""
    return get_opposite_code(detection["language"]) if detection["confidence"] else "en"


def _parse_cached_response(value: bytes | None) -> TranslationResponse | None:
    """Other programs can write to Redis, so an invalid value is a cache miss."""
    try:
        return _RESPONSE_ADAPTER.validate_json(value) if value else None
    except ValidationError:
        return None
