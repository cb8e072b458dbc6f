import os

import ctranslate2
import numpy as np
import pytest
import sacrebleu

from keras_nmt import Translator
from keras_nmt.engines import ct2_engine, ct2_spec, ct2_verification

SENTENCES = ["我喜欢喝茶。", "他在学校。"]


@pytest.fixture(scope="module")
def model_path(repository_root):
    return repository_root / "tests/stored/version1"


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def inaccurate_int8(empty_cache, monkeypatch):
    """Weights of three values make int8 wrong on any CPU."""
    monkeypatch.setattr(ct2_spec, "_MAX_INT8_WEIGHT", 1)


def test_int8_scores_as_well_as_float32(model_path, repository_root):
    """With full-range weights, a CPU without VNNI loses a third of this model's BLEU."""
    lines = (repository_root / "tests/stored/pairs.tsv").read_text("utf-8").splitlines()
    sources, references = zip(*(line.split("\t") for line in lines), strict=True)
    int8_bleu, float32_bleu = (
        sacrebleu.corpus_bleu(Translator.load(model_path, "ct2", precision).translate(sources), [references]).score
        for precision in ("int8", "float32")
    )
    assert int8_bleu > float32_bleu - 3


def test_two_products_of_quantized_weights_fit_in_int16():
    layer = ctranslate2.specs.common_spec.LinearSpec()
    parent = ctranslate2.specs.LayerSpec()
    object.__setattr__(parent, "layer", layer)
    matrix = layer.weight = np.vstack([np.random.default_rng(0).normal(size=(7, 16)), np.zeros(16)]).astype("float32")
    ct2_spec.quantize_weights(parent)
    assert layer.weight.dtype == np.int8
    assert 2 * 255 * int(np.abs(layer.weight).max()) <= np.iinfo(np.int16).max
    np.testing.assert_allclose(layer.weight / layer.weight_scale[:, None], matrix, atol=0.03)


def test_inaccurate_int8_falls_back_by_default_and_fails_if_requested(
    run_cli, run_cli_expecting_error, model_path, inaccurate_int8
):
    command = ["translate", "--model", model_path, "--engine", "ct2", *SENTENCES]
    expected = run_cli(*command, "--precision", "float32").out
    for _ in range(2):  # the second run reads the cached result
        captured = run_cli(*command)
        assert captured.out == expected
        assert captured.err.count("Using float32") == 1
    assert "Use --precision float32" in run_cli_expecting_error(*command, "--precision", "int8")


def test_export_never_writes_inaccurate_int8(run_cli, run_cli_expecting_error, model_path, tmp_path, inaccurate_int8):
    command = ["export", "--model", model_path, "--format", "ct2", "--out", tmp_path / "export"]
    assert "Use --precision float32" in run_cli_expecting_error(*command, "--precision", "int8")
    assert not list(tmp_path.glob("*export"))
    assert "Using float32" in run_cli(*command).err
    for direction in ("zh-en", "en-zh"):
        assert ctranslate2.Translator(str(tmp_path / "export" / direction)).compute_type == "float32"


def test_conversion_is_verified_once_per_cpu_and_backend_setting(model_path, empty_cache, monkeypatch):
    measurements = []
    monkeypatch.setattr(ct2_engine, "measure_score_error", lambda *arguments: measurements.append(arguments) or 0.0)

    def count_measurements_after_load():
        Translator.load(model_path, "ct2").engine.load_direction("en")
        return len(measurements)

    assert [count_measurements_after_load(), count_measurements_after_load()] == [1, 1]
    monkeypatch.setenv("CT2_PACKED_GEMM", "0")
    assert count_measurements_after_load() == 2
    monkeypatch.setattr(ct2_verification, "_get_cpu_identity", lambda: ["another CPU"])
    assert count_measurements_after_load() == 3
    assert len(list(empty_cache.glob("ct2/*/model.bin"))) == 1


def test_truncated_conversion_is_rebuilt(model_path, empty_cache):
    expected = Translator.load(model_path, "ct2").translate(SENTENCES)
    os.truncate(next(empty_cache.glob("ct2/*/model.bin")), 1000)
    assert Translator.load(model_path, "ct2").translate(SENTENCES) == expected
