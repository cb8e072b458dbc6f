"""Train a config on a GPU machine that has JAX but no TensorFlow.

It uses train.py's data, model, loss, optimizer and trainer, without validation, TensorBoard or resuming.
"""

import argparse
import time
from pathlib import Path

from jax_step import JaxStep, keras

from keras_nmt.cli.messages import log_to_stderr
from keras_nmt.config import read_settings
from keras_nmt.training.callbacks import ProgressCallback
from keras_nmt.training.trainer import Trainer
from keras_nmt.training.training_setup import prepare_new_run


@log_to_stderr()
def main() -> None:
    start_time = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()

    setup = prepare_new_run(read_settings(args.config), args.out, has_gpu=lambda: True)
    model, config = setup.model_directory, setup.model_directory.config
    if config.training.accumulate != 1:
        parser.error("the config must set training.accumulate to 1")
    if config.training.schedule == "plateau" or config.augment.deletion or config.augment.synonyms:
        parser.error("the plateau schedule, deletion and synonyms need train.py")

    keras.utils.set_random_seed(config.seed)
    train_step = JaxStep(model.build_network("mixed_bfloat16"), config.training)
    trainer = Trainer(train_step, setup.create_batcher(use_fixed_shapes=True), config, start_time)
    with ProgressCallback(trainer) as progress:
        trainer.fit([progress])
    epoch_count = trainer.state.step / len(trainer.batcher) * (1 + config.data.bpe_dropout_copies)
    print(f"Trained for {trainer.state.step:,} steps, {epoch_count:.1f} epochs.")
    train_step.sync_weights()
    model.create()
    model.save_weights(train_step.network, "best")


if __name__ == "__main__":
    main()
