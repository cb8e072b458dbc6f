"""The report's localized messages. Each file in phrases/ maps a key to its English and Chinese format strings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import yaml

from keras_nmt.text.languages import Language

CATALOG_DIRECTORY = Path(__file__).with_name("phrases")


@cache
def load_catalog(topic: str) -> dict[str, dict[Language, str]]:
    """Return the format strings of `topic`, by key and then by language."""
    return yaml.safe_load((CATALOG_DIRECTORY / f"{topic}.yaml").read_bytes())


@dataclass(frozen=True)
class Localizer:
    """Formats the messages of one catalog in one language.

    Args:
        language: The language of the report.
        topic: The catalog's name. Keys that it lacks are looked up in `common`.
    """

    language: Language
    topic: str = "common"

    def get_message(self, key: str, /, **values: object) -> str:
        """Return the message `key`, with `values` substituted for its replacement fields."""
        return (load_catalog("common") | load_catalog(self.topic))[key][self.language].format(**values)

    def get_messages(self, *keys: str) -> list[str]:
        return [self.get_message(key) for key in keys]

    def with_topic(self, topic: str) -> Self:
        return replace(self, topic=topic)

    def join_items(self, items: Iterable[str]) -> str:
        """Join `items` with the language's list separator."""
        return self.get_message("comma").join(items)

    def join_sentences(self, *sentences: str) -> str:
        """Join the non-empty `sentences` with the language's sentence separator."""
        return self.get_message("space").join(filter(None, sentences))

    def format_direction(self, target_language: Language) -> str:
        return self.get_message(f"into_{target_language}")
