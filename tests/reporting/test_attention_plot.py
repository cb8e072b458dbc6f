import warnings

import matplotlib
import numpy as np
import pytest
from PIL import Image

from keras_nmt.cli.messages import format_flag
from keras_nmt.errors import UserError
from keras_nmt.reporting.attention_plot import (
    MAX_SENTENCES,
    render_attention_image,
    save_attention_plot,
    select_weights,
)
from keras_nmt.reporting.plotting import format_token_label
from keras_nmt.reporting.sections.attention import compute_position_map
from keras_nmt.translation.results import Attention


def make_attention(source, target=("▁tea", "</s>"), layers=2, heads=3):
    weights = np.random.default_rng(0).dirichlet(np.ones(len(source)), (layers, heads, len(target)))
    return Attention(list(source), list(target), weights, 0.0)


SHORT_ATTENTION = make_attention(["茶", "</s>"])


@pytest.mark.parametrize(
    ("filename", "file_signature"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_save_attention_renders_all_labels_regardless_of_rc_params(tmp_path, filename, file_signature):
    unusual_tokens = make_attention([*"這𠮷🦄\ufdd0\x1a", "$x^$", "</s>"])
    with warnings.catch_warnings(action="error"), matplotlib.rc_context({"text.usetex": True}):
        warnings.filterwarnings("ignore", category=DeprecationWarning)
        save_attention_plot(
            [unusual_tokens, SHORT_ATTENTION], tmp_path / filename, 2, None
        )  # matplotlib warns of each glyph that it lacks
        assert matplotlib.rcParams["text.usetex"]
    assert (tmp_path / filename).read_bytes().startswith(file_signature)


def test_attention_image_renders_distinct_chinese_glyphs():
    first_image, second_image = (
        render_attention_image(SHORT_ATTENTION),
        render_attention_image(make_attention(["水", "</s>"])),
    )
    assert first_image.dtype == np.uint8 and first_image.shape[2] == 3
    assert not np.array_equal(first_image, second_image)


def test_save_attention_bounds_image_size_for_long_sentences(tmp_path):
    save_attention_plot([make_attention(["字"] * 120)], tmp_path / "long.png", None, None)
    with Image.open(tmp_path / "long.png") as image:
        assert max(image.size) < 2500


def test_select_weights_uses_one_based_layers_and_heads():
    assert np.allclose(select_weights(SHORT_ATTENTION, 2, 1), SHORT_ATTENTION.weights[1, 0])
    assert np.allclose(select_weights(SHORT_ATTENTION, None, 3), SHORT_ATTENTION.weights[:, 2].mean(axis=0))
    assert np.allclose(select_weights(SHORT_ATTENTION, None, None), SHORT_ATTENTION.weights.mean(axis=(0, 1)))


@pytest.mark.parametrize(
    ("attentions", "filename", "layer", "head", "message"),
    [
        ([SHORT_ATTENTION], "a.png", 3, None, "layer=3.*layers 1 to 2"),
        ([SHORT_ATTENTION], "a.png", 0, None, "layer=0"),
        ([SHORT_ATTENTION], "a.png", None, 4, "head=4.*heads 1 to 3"),
        ([make_attention("茶。", heads=1)], "a.png", None, 2, "only head 1"),
        ([SHORT_ATTENTION], "a.txt", None, None, r"\.png, \.svg or \.pdf"),
        ([SHORT_ATTENTION] * (MAX_SENTENCES + 1), "a.png", None, None, "up to 12 sentences"),
        ([], "a.png", None, None, "no words"),
    ],
)
def test_save_attention_rejects_invalid_arguments_without_writing(tmp_path, attentions, filename, layer, head, message):
    with pytest.raises(UserError, match=message):
        save_attention_plot(attentions, tmp_path / filename, layer, head)
    assert not list(tmp_path.iterdir())


def test_layer_error_renders_as_a_flag():
    with pytest.raises(UserError) as error:
        select_weights(SHORT_ATTENTION, layer=0)
    assert "--layer 0" in error.value.message.render(format_flag)


def test_format_token_label_marks_continuations_placeholders_and_missing_glyphs():
    labels = [format_token_label(token) for token in ("▁walk", "ing", "茶", "▁", "\ufdd1", "🦄")]
    assert labels == ["walk", "-ing", "茶", "_", "<2>", "[U+1F984]"]


def test_position_map_preserves_monotonic_and_reversed_alignments():
    def wrap_weights(weights):
        padded_weights = np.pad(weights, (0, 1))
        return Attention(["x"] * len(padded_weights), ["x"] * len(padded_weights), padded_weights[None, None], 0.0)

    assert np.allclose(compute_position_map([wrap_weights(np.eye(20))]), np.eye(10))
    assert np.allclose(compute_position_map([wrap_weights(np.eye(10)[::-1])]), np.eye(10)[::-1])
    assert np.allclose(compute_position_map([wrap_weights(np.ones((3, 3)))]), 0.1)
