"""Converting a Marian model to a model directory."""

import shutil
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path

from keras_nmt.config import build_config
from keras_nmt.decoding.options import compute_max_output_length
from keras_nmt.errors import UserError
from keras_nmt.extras import require_extra
from keras_nmt.files import create_directory_atomically, require_unused_path
from keras_nmt.interop.opus.config import MarianConfig
from keras_nmt.interop.opus.repository import ModelRepository
from keras_nmt.interop.opus.tokenizers import read_dictionaries
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.runtime import import_tensorflow
from keras_nmt.text.languages import LANGUAGES, get_opposite_language

_MAX_POSITIONS = 512  # OPUS-MT's limit; attention memory is quadratic in the length
_MIN_SOURCE_LENGTH = 8


def import_marian(
    name: str, output_directory: Path, direction: str | None = None, revision: str | None = None
) -> ModelDirectory:
    """Import a Marian model. It is fully validated before TensorFlow is imported or anything is written.

    Args:
        name: A local directory, or a repository id on the Hugging Face hub.
        output_directory: The model directory to create.
        direction: `"zh-en"` or `"en-zh"`. Required for a multilingual model.
        revision: A commit, branch or tag on the hub.

    Returns:
        The imported model.

    Raises:
        UserError: If the model is missing, corrupt or unsupported, or `output_directory` has content.
    """
    require_extra("opus", "sentencepiece", "safetensors")
    from keras_nmt.interop.opus.weights import WEIGHT_FILENAMES, read_tensors, set_weights

    require_unused_path(output_directory)
    repository = ModelRepository(name, revision)
    marian_config = MarianConfig.from_dict(repository.read_json("config.json"), name)
    dictionaries, target_language = read_dictionaries(repository, marian_config, direction)
    config = build_config(
        {
            "direction": f"{get_opposite_language(target_language)}-{target_language}",
            "model": marian_config.to_model_settings(),
        }
    )
    max_source_lengths = dict.fromkeys(LANGUAGES, _compute_max_source_length(marian_config, name))
    tensors = read_tensors(repository.get_file(*WEIGHT_FILENAMES), marian_config)

    import_tensorflow()
    with create_directory_atomically(output_directory) as temporary_directory:
        model = ModelDirectory(temporary_directory, config, dictionaries, max_source_lengths, corpus_fingerprint="")
        model.create()
        network = model.build_network()
        set_weights(network, tensors, marian_config)
        model.save_weights(network, "best")
        with suppress(UserError):  # the model card, which has the license and attribution
            shutil.copyfile(repository.get_file("README.md"), temporary_directory / "README.md")
    return ModelDirectory.open(output_directory)


def _compute_max_source_length(marian_config: MarianConfig, name: str) -> int:
    """Return the largest source length whose maximum output length fits the model's position table."""
    position_count = min(marian_config.max_position_embeddings, _MAX_POSITIONS)
    max_length = bisect_right(
        range(1, position_count), position_count, key=lambda length: compute_max_output_length(length + 1)
    )
    if max_length < _MIN_SOURCE_LENGTH:
        raise UserError(f"{name} has max_position_embeddings = {position_count}, which is too few for a sentence.")
    return max_length
