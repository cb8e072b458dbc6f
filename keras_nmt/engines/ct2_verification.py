"""Comparing a conversion, as this CPU runs it, with the Keras network."""

import logging
import os
import platform
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_nmt.engines.verification_inputs import encode_verification_sentences, pad_token_ids
from keras_nmt.errors import Parameter, UserError
from keras_nmt.models.model_spec import ModelSpec
from keras_nmt.text.languages import Language, get_opposite_language

logger = logging.getLogger(__name__)

# Limits on the mean absolute error of a token's log-probability. int8 rounding gives up to 0.04 in the smallest models;
# integer overflow that costs 3 to 20 BLEU gives 0.2 or more.
TOLERANCES = {"float32": 1e-3, "float16": 0.02, "int8": 0.12}
_BACKEND_VARIABLE_PREFIXES = ("CT2_", "MKL_", "ONEDNN_", "DNNL_")
_CPU_IDENTITY_FIELDS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU ")


class ReferenceScores(NamedTuple):
    """The verification pairs as tokens, and the network's log-probability of each target token and end token."""

    sources: list[list[str]]
    targets: list[list[str]]
    log_probs: list[float]


class PrecisionError(UserError):
    """A conversion's scores differ from the network's by more than the tolerance of its precision."""


def compute_reference_scores(spec: ModelSpec, network: Any, target_language: Language) -> ReferenceScores:
    """Score the verification sentences with the Keras `network` that was built from `spec`."""
    from keras import ops

    source_tokenizer, target_tokenizer = (
        spec.dictionaries[get_opposite_language(target_language)],
        spec.dictionaries[target_language],
    )
    special_ids, output_ids = spec.dictionaries.special, target_tokenizer.output_ids
    sources = encode_verification_sentences(spec, get_opposite_language(target_language))
    # Tokens that the model cannot output, such as <unk>, are not scored.
    targets = [
        [token_id for token_id in target if token_id in target_tokenizer.text_tokens]
        for target in encode_verification_sentences(spec, target_language)
    ]
    decoder_inputs = [[special_ids.start[target_language], *target] for target in targets]
    logits = network([pad_token_ids(spec, sources), pad_token_ids(spec, decoder_inputs)])
    log_probs = np.asarray(ops.log_softmax(ops.take(logits, output_ids, axis=2)))  # (B, T, C)
    return ReferenceScores(
        [[source_tokenizer.tokens[token_id] for token_id in (*source, special_ids.end)] for source in sources],
        [[target_tokenizer.tokens[token_id] for token_id in target] for target in targets],
        [
            float(log_probs[row, position, output_ids.index(token_id)])
            for row, target in enumerate(targets)
            for position, token_id in enumerate([*target, special_ids.end])
        ],
    )


def measure_score_error(translator: Any, reference: ReferenceScores) -> float:
    """Return the mean absolute error of the log-probabilities that a `ctranslate2.Translator` gives."""
    results = translator.score_batch(reference.sources, reference.targets)
    return float(np.abs(np.concatenate([result.log_probs for result in results]) - reference.log_probs).mean())


def require_within_tolerance(score_error: float, precision: str, target_language: Language) -> None:
    """Raise `PrecisionError` if `score_error` exceeds `TOLERANCES[precision]`."""
    if not score_error <= TOLERANCES[precision]:
        alternative = (
            t"{Parameter('engine', 'keras')}, or another export format"
            if precision == "float32"
            else t"{Parameter('precision', 'float32')}"
        )
        direction = f"{get_opposite_language(target_language)}-{target_language}"
        raise PrecisionError(
            t"On this CPU, CTranslate2 in {precision} differs from the {direction} model by {score_error:.3g} in "
            t"a token's log-probability; the tolerance is {TOLERANCES[precision]}. Use {alternative}."
        )


def run_with_precision_fallback[Result](operation: Callable[[str], Result], precision: str | None) -> Result:
    """Call `operation` with `precision`. The default is int8, or float32 if int8 raises `PrecisionError`."""
    if precision:
        return operation(precision)
    try:
        return operation("int8")
    except PrecisionError:
        logger.warning("CTranslate2 in int8 is inaccurate for this model on this CPU. Using float32, which is slower.")
    return operation("float32")


def get_backend_identity() -> list[object]:
    """Return what selects CTranslate2's kernels: the CPU, and the environment variables of its matrix libraries."""
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_BACKEND_VARIABLE_PREFIXES))
    return [_get_cpu_identity(), variables]


def _get_cpu_identity() -> list[str]:
    cpuinfo_path = Path("/proc/cpuinfo")
    if not cpuinfo_path.exists():  # without the instruction sets, only the host name distinguishes two machines
        return [platform.machine(), platform.processor(), platform.node()]
    with cpuinfo_path.open(encoding="utf-8") as lines:
        return [line for line in takewhile(str.strip, lines) if line.startswith(_CPU_IDENTITY_FIELDS)]
