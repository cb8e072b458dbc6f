"""Check the layers, the loss and an `.h5` file in each precision, on whatever device JAX finds."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from jax_step import JaxStep, jax, keras

from keras_nmt.config import ModelConfig, TrainingConfig
from keras_nmt.data.batching import Batch
from keras_nmt.interop.keras_export import build_functional_model
from keras_nmt.models.transformer import Transformer
from keras_nmt.text.vocabulary import DEFAULT_SPECIAL_IDS

RELATIVE_TOLERANCES = {"float32": 0.01, "mixed_float16": 0.02, "mixed_bfloat16": 0.05}  # of the largest logit
VOCABULARY_SIZE = 64
PREDICT_SCRIPT = """
import sys, keras, numpy, keras_nmt.layers
data = numpy.load(sys.argv[2])
logits = keras.models.load_model(sys.argv[1]).predict_on_batch([data["source"], data["target"]])
numpy.save(sys.argv[3], logits)
"""


def generate_reversal_batch(generator: np.random.Generator) -> Batch:
    source = generator.integers(5, VOCABULARY_SIZE, (128, 8), dtype=np.int32)
    labels = source[:, ::-1].copy()
    target = np.insert(labels[:, :-1], 0, DEFAULT_SPECIAL_IDS.start["en"], axis=1)
    for ids in (source, target, labels):
        ids[-1] = 0  # a fully padded row
    return Batch(source, target, labels)


def check_precision(precision: str, directory: Path) -> bool:
    keras.utils.set_random_seed(1)
    generator = np.random.default_rng(1)
    config = ModelConfig(width=64, feed_forward=128, encoder_layers=1, decoder_layers=1)
    network = Transformer(config, None, VOCABULARY_SIZE, precision)
    train_step = JaxStep(network, TrainingConfig())
    statistics = [train_step([generate_reversal_batch(generator)], 4e-3, (seed,))[0] for seed in range(400)]
    train_step.sync_weights()
    is_finite = bool(np.isfinite([step_statistics.loss for step_statistics in statistics]).all())
    accuracy = float(statistics[-1].correct_count / statistics[-1].token_count)

    batch = generate_reversal_batch(generator)
    reference_network = Transformer(config, None, VOCABULARY_SIZE)
    reference_network.set_weights(network.get_weights())
    expected = reference_network.predict_on_batch([batch.source, batch.target])
    paths = [directory / name for name in ("model.h5", "batch.npz", "logits.npy")]
    build_functional_model(network).save(paths[0])
    np.savez(paths[1], source=batch.source, target=batch.target)
    subprocess.run([sys.executable, "-c", PREDICT_SCRIPT, *paths], check=True)
    relative_error = float(np.abs(np.load(paths[2]) - expected).max() / np.abs(expected).max())

    print(
        f"{precision}: finite loss {is_finite}, reversal accuracy {accuracy:.3f}, "
        f".h5 logits off float32's by {relative_error:.2%}"
    )
    return is_finite and accuracy > 0.95 and relative_error < RELATIVE_TOLERANCES[precision]


if __name__ == "__main__":
    print(f"Keras {keras.__version__}, JAX {jax.__version__}, {jax.devices()[0].device_kind}")
    with tempfile.TemporaryDirectory() as temporary_directory:
        passed = [check_precision(precision, Path(temporary_directory)) for precision in RELATIVE_TOLERANCES]
    sys.exit(not all(passed))
