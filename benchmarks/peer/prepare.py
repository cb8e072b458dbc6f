"""Write the peer's BPE codes, segmented training text and vocabularies."""

import argparse
from pathlib import Path

import opennmt
from subword_nmt.learn_bpe import learn_bpe

from corpus import read_pairs
from peer.text import load_bpe, tokenize_chinese, tokenize_english

MERGES = {"zh": 3000, "en": 4000}


def prepare_language(sentences: list[list[str]], language: str, directory: Path) -> None:
    with (directory / f"codes.{language}").open("w", encoding="utf-8") as codes_file:
        learn_bpe([" ".join(words) for words in sentences], codes_file, MERGES[language])
    bpe = load_bpe(directory, language)
    text_path = directory / f"train.{language}"
    text_path.write_text("".join(" ".join(bpe.segment_tokens(words)) + "\n" for words in sentences), "utf-8")
    special_tokens = [opennmt.PADDING_TOKEN, opennmt.START_OF_SENTENCE_TOKEN, opennmt.END_OF_SENTENCE_TOKEN]
    vocabulary = opennmt.data.Vocab(special_tokens)
    vocabulary.add_from_text(str(text_path))
    vocabulary.serialize(str(directory / f"vocab.{language}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--train", type=Path, required=True)
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    chinese, english = read_pairs(args.train)
    prepare_language([tokenize_chinese(sentence) for sentence in chinese], "zh", args.directory)
    prepare_language([tokenize_english(sentence) for sentence in english], "en", args.directory)


if __name__ == "__main__":
    main()
