"""`keras_nmt.train`, and the trainer's calls to Keras callbacks."""

import json
import signal
import time
from types import SimpleNamespace

import keras
import pytest

import keras_nmt
from keras_nmt.config import build_config
from keras_nmt.training.config_resolution import CorpusStatistics, Hardware, resolve_config
from keras_nmt.training.losses import LossStatistics
from keras_nmt.training.trainer import Trainer

CONFIG = {
    "model": {"width": 16, "encoder_layers": 1, "decoder_layers": 1},
    "training": {"batch_tokens": 200, "validations": 4},
}


class ConstantStep:
    network = keras.Model()

    def __call__(self, batches, learning_rate, seed, progress_fraction=0.0):
        return LossStatistics(6.0, 1.0, 2.0), 1.0


def create_trainer():
    batcher = SimpleNamespace(iterate_batches=lambda seed, skip: iter(range(100)))
    return Trainer(
        ConstantStep(), batcher, build_config({"training": {"steps": 6, "validations": 2}}), time.monotonic()
    )


def test_train_accepts_in_memory_pairs_and_keras_callbacks(starter_pairs, tmp_path):
    handlers, original_handler = [], signal.getsignal(signal.SIGINT)
    callbacks = [
        history := keras.callbacks.History(),
        keras.callbacks.EarlyStopping("val_loss", min_delta=100),
        keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: handlers.append(signal.getsignal(signal.SIGINT))
        ),
    ]
    arguments = {"dev": starter_pairs[1:3], "test": starter_pairs[3:4], "out": tmp_path / "run"}
    result = keras_nmt.train(
        iter(starter_pairs[::32]), **arguments, steps=8, direction="zh-en", config=CONFIG, callbacks=callbacks
    )
    assert (result.model_directory, result.step_count) == (tmp_path / "run", 4)
    assert (result.pair_counts["read"], result.pair_counts["dev"]) == (len(starter_pairs[::32]), 2)
    assert result.test_scores["zh-en"].pairs == 1
    assert history.history["step"] == [2, 4]
    assert result.best_dev_bleu == max(history.history["val_bleu"])
    assert handlers == [original_handler] * 4
    assert json.loads((tmp_path / "run/summary.json").read_bytes())["steps"] == 4
    with pytest.raises(keras_nmt.UserError, match="`resume=True` cannot change seed"):
        keras_nmt.train(out=tmp_path / "run", resume=True, seed=2)


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [([], "`data` is empty"), ([("你好",)], "Item 0 of `data`"), ([("你好", "Hi"), "a.tsv"], "Item 1 of `data`")],
)
def test_train_rejects_invalid_pairs(tmp_path, data, expected_message):
    with pytest.raises(keras_nmt.UserError, match=expected_message):
        keras_nmt.train(data, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_train_rejects_an_unknown_keyword(tmp_path):
    with pytest.raises(TypeError, match="'step'"):
        keras_nmt.train(out=tmp_path / "run", step=1)


def test_trainer_ends_an_epoch_at_each_validation():
    history = keras.callbacks.History()
    create_trainer().fit([history])
    assert history.history == {"step": [3, 6], "loss": [3.0, 3.0], "accuracy": [0.5, 0.5]}


def test_trainer_ends_the_epoch_when_a_callback_stops_training():
    trainer, history = create_trainer(), keras.callbacks.History()

    def stop_training(batch, logs):
        trainer.network.stop_training = batch == 3

    trainer.fit([history, keras.callbacks.LambdaCallback(on_train_batch_end=stop_training)])
    assert history.history["step"] == [3, 4]


def test_resolve_config_prefers_overrides_to_defaults():
    statistics, hardware = CorpusStatistics(2_000_000, 30_000_000), Hardware(True, 8, False)
    config = resolve_config({"training": {"steps": 5, "xla": False}}, None, statistics, hardware)
    assert (config.preset, config.training.batch_tokens) == ("base", 3000)
    assert (config.training.steps, config.training.epochs, config.training.xla) == (5, None, False)
