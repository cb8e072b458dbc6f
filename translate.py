"""The same as `keras-nmt translate`. See `python translate.py --help`."""

import sys

from keras_nmt.cli.main import main

if __name__ == "__main__":
    main(["translate", *sys.argv[1:]])
