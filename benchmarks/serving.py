"""Load-test `keras-nmt serve` on loopback with its cache disabled. The memory readings need Linux."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from corpus import TranslateFunction, read_pairs
from load_generator import Client, Response, build_request, read_metric, run_clients, run_server
from processes import ROOT, log_progress, run_process
from tables import Target, format_table, format_target_table

CLIENT_COUNT = 32
LATENCY_SAMPLE_COUNT = 200
MEMORY_READING_COUNT = 10
DOCUMENT_SENTENCE_COUNT = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="Chinese<TAB>English")
    parser.add_argument("--engine", choices=("keras", "ct2"), default="keras")
    parser.add_argument("--model", metavar="DIR", help="one that translates both ways (default: the shipped model)")
    parser.add_argument("--requests", type=int, default=20_000, metavar="N", help="in the run of varied lengths")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="each rate is the median of these")
    args = parser.parse_args()
    chinese, english = read_pairs(args.data)
    sentences = list(dict.fromkeys(chinese))  # the library would translate a repeated one only once
    requests = [build_request(sentence) for sentence in sentences]
    options = ["--engine", args.engine, *(["--model", args.model] if args.model else [])]

    log_progress("The command line's answers")
    expected_translations = translate_with_cli(sentences, options)
    with run_server(*options) as port, run_server(*options, "--batch-size", 1) as unbatched_port:
        translate = load_translate_function(args.model, args.engine)
        log_progress(f"A file, and {CLIENT_COUNT} clients with and without batching")
        responses, _ = run_clients(port, requests, CLIENT_COUNT)  # also warms the server up
        translations = [response.text for response in responses]
        batch_size = read_metric(port, "keras_nmt_batch_size_sum") / read_metric(port, "keras_nmt_batch_size_count")
        translate(sentences)
        run_clients(unbatched_port, requests[::20], CLIENT_COUNT)
        rates = [  # interleaved, so that changes in machine load affect all three
            (
                len(sentences) / time_call(translate, sentences),
                measure_request_rate(port, requests),
                measure_request_rate(unbatched_port, requests[::4]),
            )
            for _ in range(args.repeats)
        ]
        file_rate, batched_rate, unbatched_rate = map(statistics.median, zip(*rates, strict=True))

        log_progress("One client")
        client, latency_sample = Client(port), sentences[:: max(1, len(sentences) // LATENCY_SAMPLE_COUNT)]
        latency_pairs = [
            (time_call(translate, [sentence]), client.send_and_wait(build_request(sentence)).seconds)
            for sentence in latency_sample
        ]
        library_latencies, server_latencies = zip(*latency_pairs, strict=True)

        log_progress(f"{args.requests:,} requests of varied length")
        failure_count, memory_readings = run_soak_test(port, generate_varied_requests(chinese, english, args.requests))

        log_progress("One client beside a long document")
        document_response, concurrent_latencies = measure_latency_during_document(
            port, "".join(sentences[:DOCUMENT_SENTENCE_COUNT]), requests
        )

    mismatch_count = sum(
        translation != line for translation, line in zip(translations, expected_translations, strict=True)
    )
    rows = [
        ("A file, through the library", f"{file_rate:,.0f} sentences/s"),
        (f"{CLIENT_COUNT} clients", f"{batched_rate:,.0f} requests/s, in batches of {batch_size:.1f}"),
        (f"{CLIENT_COUNT} clients, `--batch-size 1`", f"{unbatched_rate:,.0f} requests/s, on all cores"),
        ("The most that batching could gain: a file / `--batch-size 1`", f"{file_rate / unbatched_rate:.1f} times"),
        ("One request at a time", f"{len(server_latencies) / sum(server_latencies):,.0f} requests/s"),
        ("One sentence, through the library", format_latencies(library_latencies)),
        ("One client", format_latencies(server_latencies)),
        (
            f"One client, beside a line that takes {document_response.seconds:.1f} s",
            format_latencies(concurrent_latencies),
        ),
        (
            f"MB after each tenth of {args.requests:,} requests",
            " ".join(f"{size / 1e6:.0f}" for size in memory_readings),
        ),
    ]
    median_overhead = statistics.median(
        server_seconds - library_seconds for library_seconds, server_seconds in latency_pairs
    )
    targets = [
        Target(f"{CLIENT_COUNT} clients / a file", batched_rate / file_rate, "≥", 0.5),
        Target(f"{CLIENT_COUNT} clients / the same with `--batch-size 1`", batched_rate / unbatched_rate, "≥", 4),
        Target(
            f"{CLIENT_COUNT} clients / one request at a time",
            batched_rate * sum(server_latencies) / len(server_latencies),
            "≥",
            4,
        ),
        Target("Median ms that one client waits beyond a library call", 1000 * median_overhead, "≤", 5),
        Target(
            "Memory growth in the second half, %",
            100 * (memory_readings[-1] / memory_readings[len(memory_readings) // 2 - 1] - 1),
            "≤",
            2,
        ),
        Target("Failed requests", failure_count + (document_response.status != 200), "≤", 0),
        Target(f"Answers of {len(sentences):,} unlike the command line's", mismatch_count, "≤", 0),
    ]
    print(format_table((f"`--engine {args.engine}`", "Measured"), rows), format_target_table(targets), sep="\n\n")


def translate_with_cli(sentences: list[str], options: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        input_path = Path(temporary_directory, "in.txt")
        input_path.write_text("\n".join(sentences), "utf-8")
        process_result = run_process(sys.executable, ROOT / "translate.py", "-i", input_path, "--to", "en", *options)
    return process_result.stdout.removesuffix("\n").split("\n")


def load_translate_function(model: str | None, engine: str) -> TranslateFunction:
    from keras_nmt import Translator, runtime

    runtime.tune_process()  # as the commands do
    return partial(Translator.load(model, engine).translate, to="en")


def time_call(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_request_rate(port: int, requests: list[bytes]) -> float:
    responses, seconds = run_clients(port, requests, CLIENT_COUNT)
    return sum(response.status == 200 for response in responses) / seconds


def generate_varied_requests(chinese: list[str], english: list[str], count: int) -> list[bytes]:
    """Return requests in both directions, from a few characters to forty sentences long."""
    rng = random.Random(0)
    requests = []
    for length in rng.choices((0, 1, 2, 4, 12, 40), (300, 630, 50, 15, 4, 1), k=count):
        column, separator, source, target = rng.choice([(chinese, "", "zh", "en"), (english, " ", "en", "zh")])
        text = separator.join(rng.choices(column, k=max(1, length)))
        requests.append(build_request(text if length else text[: rng.randint(1, len(text))], source, target))
    return requests


def run_soak_test(port: int, requests: list[bytes]) -> tuple[int, list[float]]:
    """Return the number of failed requests, and readings of the server's resident memory in bytes."""
    failure_count, memory_readings = 0, []
    for reading_index in range(MEMORY_READING_COUNT):
        responses, _ = run_clients(port, requests[reading_index::MEMORY_READING_COUNT], CLIENT_COUNT)
        failure_count += sum(response.status != 200 for response in responses)
        memory_readings.append(read_metric(port, "process_resident_memory_bytes"))
    return failure_count, memory_readings


def measure_latency_during_document(port: int, line: str, requests: list[bytes]) -> tuple[Response, list[float]]:
    """Return the response for one long line, and the latencies of single sentences sent concurrently."""
    client, latencies = Client(port), []
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(Client(port).send_and_wait, build_request(line))
        while not latencies or not future.done():
            latencies.append(client.send_and_wait(requests[len(latencies) % len(requests)]).seconds)
    return future.result(), latencies


def format_latencies(seconds: list[float]) -> str:
    return f"median {1000 * statistics.median(seconds):.1f} ms, longest {1000 * max(seconds):.0f} ms"


if __name__ == "__main__":
    main()
