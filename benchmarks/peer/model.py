"""The peer's model and config. All other settings come from OpenNMT-tf's `auto_config`."""

from pathlib import Path
from typing import Any

import opennmt
from opennmt.utils.checkpoint import Checkpoint

WIDTH = 256


def build_transformer() -> opennmt.models.Transformer:
    return opennmt.models.Transformer(num_layers=3, num_units=WIDTH, num_heads=4, ffn_inner_dim=1024)


def build_config(directory: Path) -> dict[str, Any]:
    return {
        "model_dir": str(directory / "checkpoints"),
        "auto_config": True,
        "data": {
            "train_features_file": str(directory / "train.zh"),
            "train_labels_file": str(directory / "train.en"),
            "source_vocabulary": str(directory / "vocab.zh"),
            "target_vocabulary": str(directory / "vocab.en"),
        },
        # The default warmup, 8,000 steps, is longer than the whole run.
        # At the default scale of 2, so short a warmup collapses the model; 0.7 gives a peak rate of 0.002.
        "params": {"learning_rate": 0.7, "decay_params": {"model_dim": WIDTH, "warmup_steps": 500}},
        "train": {
            "batch_size": 2048,
            "effective_batch_size": None,  # the default accumulates gradients over 25,000 tokens
            "save_checkpoints_steps": None,  # saved at time intervals instead
            "average_last_checkpoints": 0,  # the three kept are too far apart to gain from averaging
        },
    }


def restore_model(directory: Path, beam_size: int, checkpoint: str | None = None) -> opennmt.models.Transformer:
    """Return the trained model, by default at its last checkpoint."""
    config = build_config(directory)
    model = build_transformer()
    model.initialize(config["data"], params={"beam_width": beam_size})
    checkpoint_manager = Checkpoint.from_config(config, model)
    if checkpoint_manager.restore(checkpoint_path=checkpoint, weights_only=True) is None:
        raise FileNotFoundError(f"No checkpoint in {config['model_dir']}")
    return model
