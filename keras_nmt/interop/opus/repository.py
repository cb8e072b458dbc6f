"""Access to a model's files, in a local directory or on the Hugging Face hub."""

import json
import re
from pathlib import Path
from typing import Any

from keras_nmt.errors import Parameter, UserError
from keras_nmt.extras import require_extra

_HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_LFS_POINTER_PREFIX = b"version https://git-lfs"


class ModelRepository:
    """Fetches files lazily, so that an unsupported model is rejected before its weights are downloaded.

    Args:
        name: A local directory, or a repository id on the hub.
        revision: A commit, branch or tag on the hub.

    Raises:
        UserError: If `name` is neither, or is a directory and `revision` is set.
    """

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name = name
        self.revision = revision
        self.directory = Path(name).expanduser()
        self.is_local = self.directory.is_dir()
        if not self.is_local and (self.directory.exists() or not _HUB_NAME_PATTERN.fullmatch(name)):
            raise UserError(f"{name} is neither a directory nor a hub name, such as Helsinki-NLP/opus-mt-zh-en.")
        if self.is_local and revision:
            raise UserError(t"{name} is a directory, and {Parameter('revision')} applies only to a hub name.")

    def get_file(self, *filenames: str) -> Path:
        """Return the local path of the first of `filenames` that exists. Raises UserError if none does."""
        candidates = (self.directory / name for name in filenames) if self.is_local else self._download_first(filenames)
        path = next(filter(Path.is_file, candidates), None)
        if path is None:
            raise UserError(
                f"{self.name} has no {' or '.join(filenames)}. docs/opus.md lists the files that are needed."
            )
        with path.open("rb") as stream:
            if stream.read(len(_LFS_POINTER_PREFIX)) == _LFS_POINTER_PREFIX:
                raise UserError(f"{path} is a Git LFS pointer. In that directory, run: git lfs pull")
        return path

    def read_json(self, filename: str) -> dict[str, Any]:
        """Return the JSON object in `filename`. Raises UserError if it is missing or malformed."""
        path = self.get_file(filename)
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not valid JSON: {error}.") from None
        if not isinstance(content, dict):
            raise UserError(f"{path} must hold a JSON object.")
        return content

    def _download_first(self, filenames: tuple[str, ...]) -> list[Path]:
        require_extra("opus", "huggingface_hub")
        from huggingface_hub import errors, hf_hub_download

        for name in filenames:
            try:
                return [Path(hf_hub_download(self.name, name, revision=self.revision))]
            except errors.RemoteEntryNotFoundError:
                continue
            except errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError:
                description = f"{self.name} at {self.revision}" if self.revision else self.name
                raise UserError(f"{description} is neither a directory nor a readable model on the hub.") from None
            except Exception as error:  # the HTTP client differs between versions, and its errors are not OSErrors
                if isinstance(error, errors.LocalEntryNotFoundError) and name != filenames[-1]:
                    continue  # offline, and the cache may hold the next filename
                cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
                raise UserError(
                    f"Could not download {name} of {self.name}: {cause}.\n"
                    "Check the connection, set HF_ENDPOINT to a mirror, or pass a local directory of the model."
                ) from None
        return []
