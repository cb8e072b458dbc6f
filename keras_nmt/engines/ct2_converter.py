"""Converting a Transformer to CTranslate2's format. Importable without TensorFlow or CTranslate2."""

from pathlib import Path
from typing import Any

from keras_nmt.engines.ct2_verification import ReferenceScores, compute_reference_scores
from keras_nmt.errors import Parameter, UserError
from keras_nmt.extras import require_extra
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.runtime import import_tensorflow
from keras_nmt.text.languages import Language, get_opposite_language


def import_ctranslate2() -> Any:
    """Import and return CTranslate2, or raise `UserError` if the extra `fast` is not installed."""
    require_extra("fast", "ctranslate2")
    import ctranslate2

    return ctranslate2


def require_convertible(spec: ModelSpec) -> None:
    """Raise `UserError` unless `spec` describes a Transformer."""
    if spec.config.model.architecture != "transformer":
        raise UserError(
            t"CTranslate2 has no recurrent decoder. "
            t"This model needs {Parameter('engine', 'keras')}, and has no ct2 export."
        )


def convert_to_ct2(
    model: ModelDirectory, target_language: Language, precision: str, output_directory: Path
) -> ReferenceScores:
    """Convert one direction of `model`, with only the embeddings that it uses.

    Args:
        model: A trained Transformer.
        target_language: Selects the direction.
        precision: `"int8"`, `"float16"` or `"float32"`.
        output_directory: An existing directory.

    Returns:
        The scores of the Keras network, against which the conversion is verified.

    Raises:
        UserError: If `model` is not a Transformer.
    """
    require_convertible(model)
    import_tensorflow()
    from keras_nmt.engines.ct2_spec import build_transformer_spec, quantize_weights

    source_tokenizer, target_tokenizer = (
        model.dictionaries[get_opposite_language(target_language)],
        model.dictionaries[target_language],
    )
    special_ids, output_ids = model.dictionaries.special, target_tokenizer.output_ids
    source_ids, start_id = sorted(source_tokenizer.tokens), special_ids.start[target_language]
    suppressed_ids = [token_id for token_id in (special_ids.unknown, start_id) if token_id not in output_ids]
    network = model.load_network()
    ct2_spec = build_transformer_spec(model, network, source_ids, suppressed_ids, output_ids)
    ct2_spec.register_source_vocabulary([source_tokenizer.tokens[token_id] for token_id in source_ids])
    ct2_spec.register_target_vocabulary([target_tokenizer.tokens[token_id] for token_id in suppressed_ids + output_ids])
    ct2_spec.config.bos_token = ct2_spec.config.decoder_start_token = target_tokenizer.tokens[start_id]
    if precision == "int8":
        quantize_weights(ct2_spec)
    ct2_spec.validate()
    ct2_spec.optimize(quantization=None if precision == "int8" else precision)
    ct2_spec.save(str(output_directory))
    return compute_reference_scores(model, network, target_language)
