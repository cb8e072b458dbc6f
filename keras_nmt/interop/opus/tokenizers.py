"""Converting a Marian model's vocabulary and SentencePiece models to `Dictionaries`."""

from typing import Any

from keras_nmt.errors import Parameter, UserError
from keras_nmt.interop.opus.config import MarianConfig
from keras_nmt.interop.opus.repository import ModelRepository
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.languages import LANGUAGE_NAMES, Language, get_language_from_code, get_opposite_language
from keras_nmt.text.sentencepiece_tokenizer import END_TOKEN, PAD_TOKEN, UNKNOWN_TOKEN, SentencePieceTokenizer
from keras_nmt.text.vocabulary import Vocabulary

# A model with several target languages selects one by a tag that prefixes the source. In order of preference.
_LANGUAGE_TAGS = {"zh": (">>cmn_Hans<<", ">>zho_Hans<<", ">>cmn<<", ">>zho<<", ">>zh<<"), "en": (">>eng<<", ">>en<<")}


def read_dictionaries(
    repository: ModelRepository, config: MarianConfig, direction: str | None = None
) -> tuple[Dictionaries, Language]:
    """Return the dictionaries and the target language.

    Args:
        repository: The model's files.
        config: Its parsed config.json.
        direction: `"zh-en"` or `"en-zh"`. Required for a multilingual model.

    Raises:
        UserError: If the vocabulary does not match `config`, or the model lacks the direction.
    """
    tokenizer_config = repository.read_json("tokenizer_config.json")
    vocabulary = _validate_vocabulary(repository.read_json("vocab.json"), config, repository.name)
    target_language = _resolve_target_language(tokenizer_config, direction, repository.name)
    tag = next((tag for tag in _LANGUAGE_TAGS[target_language] if tag in vocabulary), None)
    if (
        not tag
        and get_language_from_code(str(tokenizer_config.get("target_lang") or target_language)) != target_language
    ):
        raise UserError(
            f"{repository.name} translates into {tokenizer_config['target_lang']}, "
            f"and has no tag for {LANGUAGE_NAMES[target_language]}."
        )
    source_tokenizer = SentencePieceTokenizer(
        get_opposite_language(target_language), repository.get_file("source.spm").read_bytes(), vocabulary, tag
    )
    target_tokenizer = SentencePieceTokenizer(
        target_language, repository.get_file("target.spm").read_bytes(), vocabulary
    )
    zh, en = (source_tokenizer, target_tokenizer) if target_language == "en" else (target_tokenizer, source_tokenizer)
    return Dictionaries(zh, en, shared=True), target_language


def _resolve_target_language(tokenizer_config: dict[str, Any], direction: str | None, name: str) -> Language:
    """A multilingual model names a language family, so it needs an explicit `direction`."""
    codes = [str(tokenizer_config.get(key) or "an unnamed language") for key in ("source_lang", "target_lang")]
    declared_source, declared_target = map(get_language_from_code, codes)
    description = f"{name} translates from {codes[0]} into {codes[1]}"
    if direction:
        target_language: Language = "en" if direction == "zh-en" else "zh"
        if declared_source == target_language or declared_target == get_opposite_language(target_language):
            raise UserError(t"{description}, so {Parameter('direction')} cannot be {direction}.")
        return target_language
    if not declared_source or not declared_target or declared_source == declared_target:
        raise UserError(
            t"{description}. If that covers Chinese and English, add {Parameter('direction', 'zh-en')} or en-zh."
        )
    return declared_target


def _validate_vocabulary(vocabulary: dict[str, Any], config: MarianConfig, name: str) -> Vocabulary:
    ids = list(vocabulary.values())
    if len(ids) != config.vocab_size:
        raise UserError(f"vocab.json of {name} has {len(ids):,} tokens, and its config.json {config.vocab_size:,}.")
    if any(type(index) is not int for index in ids) or sorted(ids) != list(range(len(ids))):
        raise UserError(f"vocab.json of {name} must have unique, consecutive ids starting at 0.")
    special_ids = vocabulary.get(PAD_TOKEN), vocabulary.get(END_TOKEN)
    if UNKNOWN_TOKEN not in vocabulary or special_ids != (config.pad_token_id, config.eos_token_id):
        raise UserError(
            f"vocab.json of {name} must contain {UNKNOWN_TOKEN}, "
            f"and {PAD_TOKEN} and {END_TOKEN} at the ids in config.json."
        )
    return vocabulary
