"""Compare an imported Marian model with `transformers`, at the real size with random weights: results, then speed.

Needs the extras `reference` and `fast`.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from corpus import read_pairs
from processes import ROOT, log_progress, run_process
from tables import Target, format_table, format_target_table

BEAM_SIZE = 5
SOURCE_LENGTH = 11
BATCH_SIZES = (16, 32)  # each system is reported at its fastest
SYSTEM_LABELS = {
    "transformers": "`transformers`, `generate`",
    "keras": "Keras engine",
    "ct2": "CTranslate2 engine, int8",
}

SearchFunction = Callable[[list[list[int]], int], list[list[int]]]  # sources and a batch size to outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--stage", nargs=2, help=argparse.SUPPRESS)  # each runs in a process of its own
    args = parser.parse_args()
    if args.stage:
        stage, work_directory = args.stage[0], Path(args.stage[1])
        print(
            json.dumps(
                compare_outputs(work_directory, args.sentences)
                if stage == "compare"
                else measure_speed(stage, work_directory, args.repeats)
            )
        )
        return

    results = {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for stage in ("compare", *SYSTEM_LABELS):
            log_progress(stage)
            process_result = run_process(
                sys.executable,
                __file__,
                *sys.argv[1:],
                "--stage",
                stage,
                temporary_directory,
                cache=Path(temporary_directory, "cache"),
            )
            results[stage] = process_result.parse_result() | {"peak_gb": process_result.peak_gb}
    print_report(results.pop("compare"), results)


def print_report(comparison: dict, timings: dict[str, dict]) -> None:
    if len({timing["tokens"] for timing in timings.values()}) > 1:
        sys.exit(f"The systems generated different numbers of tokens, so their speeds cannot be compared: {timings}")
    ratios = {name: timing["speed"] / timings["transformers"]["speed"] for name, timing in timings.items()}
    rows = [
        (
            SYSTEM_LABELS[name],
            str(timing["batch_size"]),
            f"{timing['speed']:.1f}",
            f"{ratios[name]:.2f}",
            f"{timing['peak_gb']:.1f}",
        )
        for name, timing in timings.items()
    ]
    print(format_table((f"Beam {BEAM_SIZE}", "Batch", "Sentences/s", "Ratio", "Peak GB"), rows), end="\n\n")
    targets = [
        Target(f"Texts with other ids, of {comparison['texts']:,}", comparison["other_ids"], "≤", 0),
        Target("Largest difference in logits, × 1e-4", comparison["logit_gap"] * 1e4, "<", 1),
        Target(f"Other greedy outputs, of {comparison['outputs']}", comparison["other_outputs"], "≤", 0),
        Target("Beam search on the Keras engine, × `generate`", ratios["keras"], "≥", 2),
    ]
    print(format_target_table(targets))


def compare_outputs(work_directory: Path, sentence_count: int) -> dict:
    """Make the model, import it, and write the sources to time."""
    from keras_nmt.interop.opus.importer import import_marian
    from tests.interop.marian_files import RELEASED_CONFIG, write_text_files
    from tests.reference.comparison import ModelComparison, create_random_model

    pairs = list(zip(*read_pairs(ROOT / "keras_nmt/data/starter.tsv"), strict=True))
    config = write_text_files(work_directory / "marian", pairs, "zh-en", vocabulary_size=RELEASED_CONFIG["vocab_size"])
    create_random_model(config).save_pretrained(work_directory / "marian")
    reference = ModelComparison(
        work_directory / "marian", import_marian(str(work_directory / "marian"), work_directory / "ours")
    )

    # Random weights never emit the end token, so equal-length sources give both systems the same output length.
    tokens = list(chain.from_iterable(reference.imported_model.dictionaries.zh.encode(zh) for zh, _ in pairs))
    sources = [tokens[index * SOURCE_LENGTH :][:SOURCE_LENGTH] for index in range(sentence_count)]
    (work_directory / "sources.json").write_text(json.dumps(sources), "utf-8")

    ids, outputs = reference.encode_pairs(pairs), reference.decode_greedy(pairs[::160])
    return {
        "texts": len(ids[0]),
        "other_ids": sum(actual != expected for actual, expected in zip(*ids, strict=True)),
        "logit_gap": reference.compute_max_logit_error(pairs[::160]),
        "outputs": len(outputs[0]),
        "other_outputs": sum(actual != expected for actual, expected in zip(*outputs, strict=True)),
    }


def measure_speed(system_name: str, work_directory: Path, repeats: int) -> dict:
    """Time the search from token ids to token ids, after loading and a warm-up."""
    sources = json.loads((work_directory / "sources.json").read_bytes())
    search = (
        load_transformers_search(work_directory)
        if system_name == "transformers"
        else load_keras_nmt_search(work_directory, system_name)
    )
    search(sources[:4], 2)
    measurements = []
    for batch_size in BATCH_SIZES * repeats:
        start_time = time.perf_counter()
        outputs = search(sources, batch_size)
        measurements.append((len(sources) / (time.perf_counter() - start_time), batch_size))
    return {"speed": max(measurements)[0], "batch_size": max(measurements)[1], "tokens": sum(map(len, outputs))}


def load_keras_nmt_search(work_directory: Path, engine_name: str) -> SearchFunction:
    from keras_nmt import Translator, runtime
    from keras_nmt.decoding.options import SearchOptions

    runtime.tune_process()
    engine = Translator.load(work_directory / "ours", engine_name).engine
    return lambda sources, batch_size: [
        best_hypothesis.ids
        for [best_hypothesis] in engine.search(sources, "en", SearchOptions(BEAM_SIZE, batch_size=batch_size))
    ]


def load_transformers_search(work_directory: Path) -> SearchFunction:
    """Wrap `generate` with its defaults, and without token suppression, which would slow it down."""
    import torch
    from transformers import MarianMTModel

    from keras_nmt.decoding.options import compute_max_output_length

    model = MarianMTModel.from_pretrained(work_directory / "marian").eval()
    eos_token_id = model.config.eos_token_id

    def search(sources: list[list[int]], batch_size: int) -> list[list[int]]:
        outputs = []
        for batch in torch.tensor([[*source, eos_token_id] for source in sources]).split(batch_size):
            limits = {"max_new_tokens": compute_max_output_length(batch.shape[1]), "forced_eos_token_id": eos_token_id}
            generated_ids = model.generate(batch, attention_mask=torch.ones_like(batch), num_beams=BEAM_SIZE, **limits)
            outputs += [row[1 : row.index(eos_token_id)] for row in generated_ids.tolist()]
        return outputs

    return search


if __name__ == "__main__":
    main()
