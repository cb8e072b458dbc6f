"""Make a finished run the shipped model: its dictionaries, config, training record and best weights in float16."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from keras_nmt.evaluation.provenance import find_training_corpus
from keras_nmt.evaluation.training_record import load_parent_record, write_training_record
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY, ModelDirectory
from keras_nmt.reporting.corpus_profile import CorpusProfile


def write_float16_copy(model: ModelDirectory, output_directory: Path) -> None:
    network = model.build_network("float16")
    network.set_weights(model.load_network().get_weights())
    model_copy = replace(model, path=output_directory)
    model_copy.create()
    model_copy.save_weights(network, "best")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_directory", type=Path)
    model = ModelDirectory.open(parser.parse_args().model_directory)
    corpus = find_training_corpus(model)
    if corpus is None:
        parser.error(f"the training corpus of {model.path} is missing or has changed")
    temporary_directory = PRETRAINED_DIRECTORY.with_name("packed")
    write_float16_copy(model, temporary_directory)
    write_training_record(temporary_directory, corpus.train.iterate_texts(), load_parent_record(model))
    shutil.copytree(temporary_directory, PRETRAINED_DIRECTORY, dirs_exist_ok=True)  # keeps the model card
    shutil.rmtree(temporary_directory)
    model.dictionaries.save(PRETRAINED_DIRECTORY.parent.parent / "dicts/pretrained")
    CorpusProfile.from_corpus(corpus, model).save(ModelDirectory.open())  # for its report


if __name__ == "__main__":
    main()
