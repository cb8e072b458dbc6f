"""Time each decoding feature with the model already loaded. interfaces.py also runs this script."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from corpus import read_pairs
from keras_nmt import Translator, runtime
from processes import log_progress
from tables import format_table

Feature = Callable[[Translator, list[str], list[str]], object]  # takes sources and their references
LATENCY_SAMPLE_COUNT = 9


def make_translate_feature(**options: object) -> Feature:
    return lambda translator, sources, _: translator.translate(sources, "en", **options)


def make_detail_feature(**options: object) -> Feature:
    return lambda translator, sources, _: translator.translate_in_detail(sources, "en", **options)


COMMON_FEATURES: dict[str, Feature] = {
    "beam-5": make_translate_feature(),
    "greedy": make_translate_feature(beam=1),
    "beam-10": make_translate_feature(beam=10),
    "into-chinese": lambda translator, _, references: translator.translate(references, "zh"),
    "repetition-penalty": make_translate_feature(repetition_penalty=1.2),
    "no-repeat-ngram": make_translate_feature(no_repeat_ngram=3),
    "min-length": make_translate_feature(min_length=5),
    "glossary": make_translate_feature(glossary={"世界": "world", "机器人": "robot"}),
    "alternatives": make_detail_feature(alternatives=3),
    "alignment": make_detail_feature(alignment=True),
    "score": lambda translator, sources, references: translator.score(sources, references, "en"),
}
SAMPLING_FEATURES: dict[str, Feature] = {
    "temperature": make_translate_feature(temperature=0.8, seed=0),
    "top-k": make_translate_feature(top_k=10, seed=0),
    "top-p": make_translate_feature(top_p=0.9, seed=0),
}


def measure_feature(feature: Feature, translator: Translator, sources: list[str], references: list[str]) -> list[str]:
    def time_feature(row_slice: slice) -> float:
        start_time = time.perf_counter()
        feature(translator, sources[row_slice], references[row_slice])
        return time.perf_counter() - start_time

    first_call_seconds, *latencies = (
        time_feature(slice(index, index + 1)) for index in range(min(len(sources), 1 + LATENCY_SAMPLE_COUNT))
    )
    cpu_start_time = time.process_time()
    sentences_per_second = len(sources) / time_feature(slice(None))
    cpu_seconds_per_sentence = (time.process_time() - cpu_start_time) / len(sources)
    return [
        f"{first_call_seconds:.2f}",
        f"{1000 * statistics.median(latencies):.0f}",
        f"{sentences_per_second:,.0f}",
        f"{1000 * cpu_seconds_per_sentence:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="Chinese<TAB>English")
    parser.add_argument("--sentences", type=int, default=100, metavar="N", help="taken evenly from the file")
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME", help="the name prefixes of the rows to run")
    args = parser.parse_args()
    columns = [column[:: max(1, len(column) // args.sentences)][: args.sentences] for column in read_pairs(args.data)]

    runtime.tune_process()  # as the commands do
    groups = [
        ("keras", Translator.load(), COMMON_FEATURES | SAMPLING_FEATURES),
        (
            "keras",
            Translator.load([None, None]),
            {"ensemble-of-two": make_translate_feature()},
        ),  # the shipped model twice
        ("ct2", Translator.load(engine="ct2"), COMMON_FEATURES),
    ]
    rows = []
    for engine, translator, features in groups:
        for name, feature in features.items():
            if (row_name := f"features-{engine}-{name}").startswith(tuple(args.only)):
                rows.append([f"`{row_name}`", *measure_feature(feature, translator, *columns)])
                log_progress(" | ".join(rows[-1]))
    header = ("Warm library", "First call, s", "One sentence, ms", f"Sentences/s, of {len(columns[0])}", "CPU ms each")
    print(format_table(header, rows))


if __name__ == "__main__":
    main()
