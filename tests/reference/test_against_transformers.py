"""Needs the extra `reference`, and runs only when named: pytest tests/reference"""

import numpy as np
import pytest
import torch

from keras_nmt.interop.opus.importer import import_marian
from keras_nmt.interop.opus.torch_file import read_torch_file
from tests.interop.marian_files import build_size_config, write_text_files
from tests.reference.comparison import ModelComparison, create_random_model

EDGE_CASE_PAIRS = [
    ("他说：“别走！”……（好）", "Tom's R&D [draft] at 10:30"),
    ("這個問題很難，ＡＢＣ共1,234.5元", "“It’s  late,” ﬁne café"),
    ("𠮷先生到了👨‍👩‍👧 please", "He wrote 你好 and 好 and ★★"),
]


def save_legacy_format(model, directory):
    """The released models: the legacy format, with every tied name and the position tables."""
    torch.save(model.state_dict(), directory / "pytorch_model.bin", _use_new_zipfile_serialization=False)


def save_safetensors_format(model, directory):
    model.save_pretrained(directory)


def create_comparison(directory, pairs, direction, save_weights, **settings):
    config = write_text_files(directory / "marian", pairs, direction, build_size_config(64, 96, 4, 3, 2) | settings)
    model = create_random_model(config)
    model.final_logits_bias[0, config["eos_token_id"]] = 2.5  # so that some outputs end before the maximum length
    save_weights(model, directory / "marian")
    imported_model = import_marian(str(directory / "marian"), directory / "imported")
    # Only after the import, since `transformers` cannot read the legacy format.
    save_safetensors_format(model, directory / "marian")
    return ModelComparison(directory / "marian", imported_model)


@pytest.fixture(
    scope="module", params=[("zh-en", save_legacy_format), ("en-zh", save_safetensors_format)], ids=["zh-en", "en-zh"]
)
def comparison(request, tmp_path_factory, starter_pairs):
    return create_comparison(tmp_path_factory.mktemp("marian"), starter_pairs[::2], *request.param)


def test_token_ids_are_equal(comparison, starter_pairs):
    actual, expected = comparison.encode_pairs(starter_pairs + EDGE_CASE_PAIRS)
    assert actual == expected
    assert any(comparison.imported_model.dictionaries.special.unknown in ids for ids in actual)


def test_logits_match(comparison, starter_pairs):
    assert comparison.compute_max_logit_error(starter_pairs[::200] + EDGE_CASE_PAIRS) < 1e-4


def test_logits_match_near_the_last_position(comparison):
    pair = "我们继续往前走，" * 40, "We walk on and on, " * 40
    assert all(200 < len(ids) <= 512 for ids in comparison.encode_pairs([pair])[1])
    assert comparison.compute_max_logit_error([pair]) < 1e-4


@pytest.mark.parametrize("engine", ["keras", "ct2"])
def test_greedy_output_is_identical(comparison, starter_pairs, engine):
    actual, expected = comparison.decode_greedy(starter_pairs[::80], engine)
    assert actual == expected
    assert len({token for ids in actual for token in ids}) > 20  # guards against degenerate output


def test_english_detokenization_matches(comparison, starter_pairs):
    english_tokenizer = comparison.imported_model.dictionaries.en
    for _, text in starter_pairs[::20]:
        ids = english_tokenizer.encode(text)[len(english_tokenizer.prefix_ids) :]
        assert english_tokenizer.decode(ids) == comparison.tokenizer.decode(ids, clean_up_tokenization_spaces=False)


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_logits_match_with_other_activations(tmp_path, starter_pairs, activation):
    pairs = starter_pairs[:100]
    comparison = create_comparison(tmp_path, pairs, "zh-en", save_safetensors_format, activation_function=activation)
    assert comparison.compute_max_logit_error(pairs[:8]) < 1e-4


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_read_torch_file_matches_torch_save(tmp_path, zipped, dtype):
    matrix = torch.randn(5, 7).to(dtype)
    tensors = {
        "contiguous": matrix,
        "transposed": matrix.T,
        "slice": matrix[2:, 1::2],
        "parameter": torch.nn.Parameter(matrix * 2),
    }
    torch.save(tensors, tmp_path / "file.bin", _use_new_zipfile_serialization=zipped)
    loaded_tensors = read_torch_file(tmp_path / "file.bin")
    assert loaded_tensors.keys() == tensors.keys()
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(loaded_tensors[name].astype("float64"), tensor.detach().double().numpy())
