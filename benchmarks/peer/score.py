"""Print the test scores of one of the peer's checkpoints as JSON."""

import argparse
import json
from pathlib import Path

from corpus import compute_scores, read_pairs
from peer.model import build_config
from peer.translators import load_opennmt_translator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--step", type=int, required=True)
    args = parser.parse_args()
    checkpoint = Path(build_config(args.directory)["model_dir"], f"ckpt-{args.step}")
    translate = load_opennmt_translator(args.directory, beam_size=5, batch_size=64, checkpoint=str(checkpoint))
    chinese, english = read_pairs(args.test)
    print(json.dumps(compute_scores(translate(chinese), english)))


if __name__ == "__main__":
    main()
