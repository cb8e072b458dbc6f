"""Named configurations, so that a run needs only data."""

from keras_nmt.config import ConfigOverrides, merge_overrides
from keras_nmt.errors import UserError


def _make_size_overrides(
    width: int, heads: int, feed_forward: int, encoder_layers: int, decoder_layers: int
) -> ConfigOverrides:
    return {"model": dict(locals())}


_LARGE_BATCH_OVERRIDES = {"training": {"accumulate": 4, "learning_rate": 1.5e-3, "warmup_steps": 400}}
_PAPER_OVERRIDES = {
    "model": {"norm": "layer", "pre_norm": False, "bias": True, "dropout": 0.1, "token_dropout": 0.0},
    "training": {
        "optimiser": "adam",
        "schedule": "inverse_sqrt",
        "learning_rate": (512 * 4000) ** -0.5,  # the peak of equation 3
        "warmup_steps": 4000,
        "weight_decay": 0.0,
        "consistency": 0.0,
        "accumulate": 16,
    },
    "data": {"bpe_dropout_copies": 0},
}

PRESETS: dict[str, ConfigOverrides] = {
    "tiny": merge_overrides(_make_size_overrides(128, 4, 512, 2, 2), {"training": {"batch_tokens": 750}}),
    "small": _make_size_overrides(256, 4, 768, 4, 2),
    "base": merge_overrides(_make_size_overrides(512, 8, 2048, 6, 6), _LARGE_BATCH_OVERRIDES),
    "big": merge_overrides(
        _make_size_overrides(1024, 16, 4096, 6, 6), _LARGE_BATCH_OVERRIDES, {"training": {"learning_rate": 8e-4}}
    ),
    "paper": merge_overrides(_make_size_overrides(512, 8, 2048, 6, 6), _PAPER_OVERRIDES),
    "gru": {"model": {"architecture": "recurrent", "width": 384, "encoder_layers": 1, "decoder_layers": 1}},
}


def get_preset(name: str) -> ConfigOverrides:
    """Return the config overrides of the preset `name`.

    Raises:
        UserError: If `name` is not in `PRESETS`.
    """
    if name not in PRESETS:
        raise UserError(f"Unknown preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]


def select_preset(architecture: str, pair_count: int, has_gpu: bool) -> str:
    """Return the name of the default preset for a corpus of `pair_count` sentence pairs."""
    if architecture == "recurrent":
        return "gru"
    return "tiny" if pair_count < 10_000 else "base" if pair_count > 1_000_000 and has_gpu else "small"
