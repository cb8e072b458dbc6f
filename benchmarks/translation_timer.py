"""Time one system once in this process, and print the result as JSON.

No sentence is translated twice, so word caches hold only what they would in real use.
"""

import argparse
import json
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any

from corpus import TranslateFunction, compute_scores, read_pairs

BATCH_SIZE = 64
WARM_UP_FRACTION = 0.1
MAX_SHORT_SENTENCE_LENGTH = 8
LATENCY_SAMPLE_COUNT = 60


def load_system(engine: str, model: str | None, precision: str | None, beam: int) -> TranslateFunction:
    # Imported on demand: neither environment can import both sides.
    if engine in ("opennmt", "peer-ct2"):
        from peer.translators import load_ctranslate2_translator, load_opennmt_translator

        load_peer = load_opennmt_translator if engine == "opennmt" else load_ctranslate2_translator
        return load_peer(Path(model), beam, BATCH_SIZE)
    from keras_nmt import Translator, runtime

    runtime.tune_process()  # as translate.py does
    translator = Translator.load(model, engine=engine, precision=precision)
    return partial(translator.translate, to="en", beam=beam, batch_size=BATCH_SIZE)


def time_translation(translate: TranslateFunction, sentences: list[str]) -> tuple[list[str], float]:
    start_time = time.perf_counter()
    translations = translate(sentences)
    return translations, time.perf_counter() - start_time


def compute_warm_up_count(sentence_count: int) -> int:
    return max(1, round(sentence_count * WARM_UP_FRACTION))


def measure_throughput(translate: TranslateFunction, chinese: list[str], english: list[str]) -> dict[str, Any]:
    """Warm up on the first sentences, time the remainder, and score all of them."""
    warm_up_count = compute_warm_up_count(len(chinese))
    warm_up_translations = translate(chinese[:warm_up_count])
    timed_translations, seconds = time_translation(translate, chinese[warm_up_count:])
    return {
        "sentences_per_second": len(timed_translations) / seconds,
        "words": statistics.fmean(len(sentence.split()) for sentence in timed_translations),
        **compute_scores(warm_up_translations + timed_translations, english),
    }


def measure_latency(translate: TranslateFunction, chinese: list[str]) -> dict[str, Any]:
    """Return the median time to translate one short sentence."""
    short_sentences = [sentence for sentence in dict.fromkeys(chinese) if len(sentence) <= MAX_SHORT_SENTENCE_LENGTH]
    if len(short_sentences) < 2:
        raise SystemExit(f"Latency needs sentences of at most {MAX_SHORT_SENTENCE_LENGTH} characters in the data.")
    seconds = [time_translation(translate, [sentence])[1] for sentence in short_sentences[:LATENCY_SAMPLE_COUNT]]
    return {"milliseconds": 1000 * statistics.median(seconds[compute_warm_up_count(len(seconds)) :])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("throughput", "latency"))
    parser.add_argument("data", type=Path)
    parser.add_argument("system", type=json.loads, help="the arguments of `load_system` as a JSON object")
    args = parser.parse_args()
    translate = load_system(**args.system)
    chinese, english = read_pairs(args.data)
    result = (
        measure_latency(translate, chinese)
        if args.measure == "latency"
        else measure_throughput(translate, chinese, english)
    )
    print(json.dumps(result))


if __name__ == "__main__":
    main()
