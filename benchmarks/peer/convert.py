"""Convert the peer's last checkpoint to CTranslate2, which quantizes it on loading."""

import argparse
from pathlib import Path

import opennmt

from peer.model import build_config, build_transformer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    runner = opennmt.Runner(build_transformer, build_config(directory))
    runner.export(str(directory / "ct2"), exporter=opennmt.utils.CTranslate2Exporter())


if __name__ == "__main__":
    main()
