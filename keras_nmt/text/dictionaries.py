"""A model's pair of tokenizers, and the directory that stores them."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from keras_nmt.errors import UserError
from keras_nmt.text.bpe_tokenizer import BpeTokenizer
from keras_nmt.text.languages import LANGUAGES, Language, get_opposite_language
from keras_nmt.text.sentencepiece_tokenizer import SentencePieceTokenizer
from keras_nmt.text.tokenizer import Tokenizer
from keras_nmt.text.vocabulary import SpecialIds, unpickle_vocabulary

MANIFEST_FILE = "dictionaries.json"
FORMAT_VERSION = 2  # version 1 has no `imported`, `subwords` or `lowercase`
_BPE_FILES = ("zh.pkl", "en.pkl", "zh.bpe", "en.bpe", "capitals.txt")
_SENTENCEPIECE_FILES = ("zh.pkl", "en.pkl", "zh.spm", "en.spm")


@dataclass(frozen=True)
class Dictionaries:
    """The tokenizers of a model. `dictionaries[language]` selects one.

    Attributes:
        zh: The Chinese tokenizer.
        en: The English tokenizer.
        shared: Whether both vocabularies index one embedding table, which a bidirectional model requires.
    """

    zh: Tokenizer
    en: Tokenizer
    shared: bool

    def __getitem__(self, language: Language) -> Tokenizer:
        return self.zh if language == "zh" else self.en

    @property
    def special(self) -> SpecialIds:
        return self.en.special

    @property
    def imported(self) -> bool:
        """Whether the tokenizers belong to an imported model, which has one direction and a fixed vocabulary."""
        return self.en.imported

    def get_embedding_row_count(self, language: Language) -> int:
        """Return the number of rows in the embedding table of `language`."""
        languages = LANGUAGES if self.shared else [language]
        return 1 + max(max(self[table_language].vocabulary.values()) for table_language in languages)

    def learn_vocabulary(
        self, tokenizer: Tokenizer, token_counts: Counter[str], max_size: int, min_frequency: int
    ) -> Self:
        """Return a copy that uses `tokenizer` for its language, with the vocabulary extended from `token_counts`."""
        shared_vocabulary = self[get_opposite_language(tokenizer.language)].vocabulary if self.shared else None
        tokenizer = tokenizer.learn_vocabulary(token_counts, max_size, min_frequency, shared_vocabulary)
        return replace(self, zh=tokenizer) if tokenizer.language == "zh" else replace(self, en=tokenizer)

    def serialize_files(self) -> dict[str, bytes]:
        """Serialize both tokenizers to a mapping of file names to contents."""
        return self.zh.serialize_files() | self.en.serialize_files()

    def compute_hashes(self) -> dict[str, str]:
        """Compute the SHA-256 digest of each serialized file."""
        return {file_name: hashlib.sha256(data).hexdigest() for file_name, data in self.serialize_files().items()}

    def save(self, directory: Path) -> None:
        """Write the tokenizer files and the manifest to `directory`, creating it if necessary."""
        directory.mkdir(parents=True, exist_ok=True)
        for file_name, data in self.serialize_files().items():
            (directory / file_name).write_bytes(data)
        manifest = {
            "format_version": FORMAT_VERSION,
            "imported": self.imported,
            "shared": self.shared,
            **self.zh.get_settings(),
            **self.en.get_settings(),
            "sha256": self.compute_hashes(),
        }
        (directory / MANIFEST_FILE).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, directory: str | Path, expected_hashes: dict[str, str] | None = None) -> Self:
        """Load saved dictionaries. No code from the files is executed.

        Args:
            directory: A directory that `save` wrote.
            expected_hashes: The SHA-256 digest of each file. Defaults to those in the directory's manifest.

        Raises:
            UserError: If the manifest is missing or too new, or a file is invalid or has a different digest.
        """
        directory = Path(directory)
        manifest = read_manifest(directory)
        is_imported = manifest.get("imported", False)
        file_names = _SENTENCEPIECE_FILES if is_imported else _BPE_FILES
        files = {file_name: (directory / file_name).read_bytes() for file_name in file_names}
        zh_vocabulary, en_vocabulary = (
            unpickle_vocabulary(files[file_name], str(directory / file_name)) for file_name in ("zh.pkl", "en.pkl")
        )
        for file_name, data in files.items():
            if hashlib.sha256(data).hexdigest() != (expected_hashes or manifest["sha256"]).get(file_name):
                raise UserError(
                    f"{directory / file_name} does not match its recorded hash: it was modified, "
                    "or is from another run. Restore the original file."
                )
        restore_tokenizer = SentencePieceTokenizer.from_files if is_imported else BpeTokenizer.from_files
        return cls(
            restore_tokenizer("zh", zh_vocabulary, files, manifest),
            restore_tokenizer("en", en_vocabulary, files, manifest),
            manifest["shared"],
        )


def read_manifest(directory: Path) -> dict:
    """Read the manifest of `directory`, raising `UserError` if it is unreadable or has a newer format version."""
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        raise UserError(
            f"{directory} has no readable {MANIFEST_FILE}. `keras-nmt prepare` creates dictionaries."
        ) from None
    if manifest["format_version"] > FORMAT_VERSION:
        raise UserError(f"{directory} was written by a newer keras-nmt. Upgrade to read it.")
    return manifest
