"""The same as `keras-nmt train`. See `python train.py --help`."""

import sys

from keras_nmt.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
