"""Compare translation speed, Chinese to English, with OpenNMT-tf and its model in CTranslate2.

Run benchmarks/training.py first: it trains the peer's model and a keras-nmt model of the same size.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from peer.install import get_peer_python
from processes import (
    DEFAULT_WORK_DIRECTORY,
    ROOT,
    log_progress,
    measure_min_seconds,
    measure_tensorflow_import,
    run_process,
)
from tables import Target, format_table, format_target_table

Result = dict[str, Any]


class System(NamedTuple):
    engine: str
    model: str | None = None  # the shipped one
    precision: str | None = None  # the engine's default
    beam: int = 5


KERAS = "Shipped model, Keras"
CT2_FLOAT32 = "Shipped model, ct2 float32"
CT2 = "Shipped model, ct2 int8"
PEER_SIZED = "Our model at the peer's size, Keras"
OPENNMT = "Peer's model, OpenNMT-tf"
PEER_CT2 = "Peer's model, CTranslate2 int8"

SHIPPED_SYSTEMS = {
    KERAS: System("keras"),
    f"{KERAS} bfloat16": System("keras", precision="bfloat16"),
    CT2_FLOAT32: System("ct2", precision="float32"),
    CT2: System("ct2", precision="int8"),
    **{f"{CT2}, beam {beam}": System("ct2", precision="int8", beam=beam) for beam in (3, 2, 1)},
}
# For one sentence: the maximum cold start as a multiple of `import tensorflow`, and the maximum warm ms.
LATENCY_LIMITS = {KERAS: (1.4, 15), CT2: (0.25, 6)}


def measure_systems(
    measurement_name: str, systems: dict[str, System], args: argparse.Namespace
) -> dict[str, list[Result]]:
    """Time the systems in interleaved rounds, so that changes in machine load affect all of them.

    Each round is a new process: a second pass in the same one would hit the tokenizer's cache.
    """
    runs: dict[str, list[Result]] = {name: [] for name in systems}
    for repeat in range(1, args.repeats + 1):
        for name, system in systems.items():
            log_progress(f"{measurement_name} {repeat}/{args.repeats}: {name}")
            # The peer's converted model runs in our environment, so both sides have the same CTranslate2.
            python = get_peer_python(args.work) if system.engine == "opennmt" else sys.executable
            timer_command = (
                python,
                "-m",
                "translation_timer",
                measurement_name,
                args.data,
                json.dumps(system._asdict()),
            )
            process = run_process(*timer_command, cache=args.cache)
            runs[name].append({**process.parse_result(), "peak_gb": process.peak_gb})
    return runs


def measure_throughput(args: argparse.Namespace) -> dict[str, Result]:
    peer_systems = {
        PEER_SIZED: System("keras", str(args.peer_sized_model)),
        OPENNMT: System("opennmt", str(args.work / "peer")),
        PEER_CT2: System("peer-ct2", str(args.work / "peer")),
    }
    return {
        name: {
            **max(runs, key=lambda result: result["sentences_per_second"]),
            "peak_gb": statistics.median_low(result["peak_gb"] for result in runs),  # a first run may convert
        }
        for name, runs in measure_systems(
            "throughput", SHIPPED_SYSTEMS if args.without_peer else SHIPPED_SYSTEMS | peer_systems, args
        ).items()
    }


def measure_latency(args: argparse.Namespace) -> dict[str, Result]:
    systems = {name: SHIPPED_SYSTEMS[name] for name in LATENCY_LIMITS}
    results = {}
    for name, runs in measure_systems("latency", systems, args).items():
        log_progress(f"cold start: {name}")
        command = (sys.executable, ROOT / "translate.py", "--engine", systems[name].engine, "你好")
        results[name] = {
            "cold_seconds": measure_min_seconds(*command, repeats=args.repeats, cache=args.cache),
            "milliseconds": min(result["milliseconds"] for result in runs),
        }
    return results


def generate_targets(
    throughput_results: dict[str, Result], latency_results: dict[str, Result], import_seconds: float
) -> Iterator[Target]:
    def make_speed_target(system_name: str, baseline_name: str, limit: float, note: str = "") -> Target:
        ratio = (
            throughput_results[system_name]["sentences_per_second"]
            / throughput_results[baseline_name]["sentences_per_second"]
        )
        return Target(f"Speed: {system_name}{note} ÷ {baseline_name}", ratio, "≥", limit)

    eligible_systems = [
        name for name in SHIPPED_SYSTEMS if throughput_results[name]["bleu"] >= throughput_results[KERAS]["bleu"] - 0.5
    ]
    fastest = max(eligible_systems, key=lambda name: throughput_results[name]["sentences_per_second"])
    yield make_speed_target(KERAS, CT2_FLOAT32, 1)
    if OPENNMT in throughput_results:
        yield make_speed_target(PEER_SIZED, OPENNMT, 4)
        yield make_speed_target(fastest, PEER_CT2, 2, " (the fastest within 0.5 BLEU of the default)")
    yield Target(
        "BLEU lost from ct2 float32 to int8",
        throughput_results[CT2_FLOAT32]["bleu"] - throughput_results[CT2]["bleu"],
        "≤",
        0.3,
    )
    for name, (cold_limit, warm_limit) in LATENCY_LIMITS.items():
        seconds = latency_results[name]["cold_seconds"]
        target_name = f"{name}: cold start ({seconds:.2f} s) ÷ `import tensorflow` ({import_seconds:.2f} s)"
        yield Target(target_name, seconds / import_seconds, "≤", cold_limit)
        yield Target(f"{name}: warm, one short sentence, in ms", latency_results[name]["milliseconds"], "<", warm_limit)
        yield Target(f"{name}: peak memory over the whole file, in GB", throughput_results[name]["peak_gb"], "<", 1.2)


def format_report(
    throughput_results: dict[str, Result], latency_results: dict[str, Result], import_seconds: float
) -> str:
    # Output length is shown because a model that generates fewer or more tokens has a different workload.
    header = ("System", "Sentences/s", "BLEU", "Words a sentence", "Peak GB")
    cell_templates = ("{sentences_per_second:,.0f}", "{bleu:.2f}", "{words:.1f}", "{peak_gb:.2f}")
    rows = [
        [name, *(template.format_map(result) for template in cell_templates)]
        for name, result in throughput_results.items()
    ]
    notes = (
        "Beam 5 unless stated, with tokenizing and detokenizing counted. "
        f"CTranslate2 {version('ctranslate2')} on both sides. BLEU: `{throughput_results[KERAS]['signature']}`."
    )
    return "\n\n".join(
        [
            format_table(header, rows),
            notes,
            format_target_table(generate_targets(throughput_results, latency_results, import_seconds)),
        ]
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="Chinese<TAB>English")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK_DIRECTORY, help="default: benchmarks/work")
    parser.add_argument("--peer-sized-model", type=Path, metavar="DIR", help="default: WORK/speed-bfloat16")
    parser.add_argument("--without-peer", action="store_true", help="only the shipped model, so nothing is trained")
    parser.add_argument("--repeats", type=int, default=3, help="the best counts; default: %(default)s")
    args = parser.parse_args()
    args.work = args.work.resolve()
    args.cache = args.work / "cache" / "translation"
    args.peer_sized_model = args.peer_sized_model or args.work / "speed-bfloat16"
    if not args.data.is_file():
        parser.error(f"no such file: {args.data}")
    for model in (args.work / "peer" / "ct2", args.peer_sized_model):
        if not model.is_dir() and not args.without_peer:
            parser.error(f"no model in {model}. Run benchmarks/training.py --only peer speed-bfloat16 first.")
    return args


def main() -> None:
    args = parse_arguments()
    throughput_results = measure_throughput(args)  # first, so that a cold start finds the model converted
    print(format_report(throughput_results, measure_latency(args), measure_tensorflow_import(args.repeats)))


if __name__ == "__main__":
    main()
