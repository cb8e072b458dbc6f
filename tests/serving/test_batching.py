import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from keras_nmt.serving.batching import MAX_BATCH_LENGTH, BatchScheduler
from keras_nmt.serving.model_registry import ServedModel


@pytest.fixture
def executor():
    with ThreadPoolExecutor(16) as pool:
        yield pool


@pytest.fixture(scope="module")
def sentences(starter_pairs):
    return [chinese for chinese, _ in starter_pairs if 6 < len(chinese) < 16 and chinese.endswith("。")][:150]


def run_jobs(jobs, max_batch_size=4):
    """Submits (function, items) pairs to one worker simultaneously, and returns the results."""

    async def submit_jobs():
        scheduler = BatchScheduler(max_batch_size, 1, lambda size: None)
        return await asyncio.gather(*(scheduler.run_job(*job) for job in jobs), return_exceptions=True)

    return asyncio.run(submit_jobs())


def record_batches(function, batches):
    return lambda items: batches.append("".join(items)) or [function(item) for item in items]


def test_scheduler_starts_the_first_job_immediately_and_alternates_functions():
    batches = []
    to_upper, duplicate = record_batches(str.upper, batches), record_batches(lambda item: item * 2, batches)
    results = run_jobs([*((to_upper, [letter]) for letter in "abcdefg"), (duplicate, ["x", "y"])])
    assert results == [*([letter] for letter in "ABCDEFG"), ["xx", "yy"]]
    assert batches == ["a", "bcde", "xy", "fg"]


def test_scheduler_limits_the_total_length_of_a_batch():
    batches = []
    batch_function = record_batches(len, batches)
    run_jobs([(batch_function, ["a" * (MAX_BATCH_LENGTH // 2)])] * 4)
    assert [len(batch) / MAX_BATCH_LENGTH for batch in batches] == [0.5, 1, 0.5]


def test_scheduler_isolates_a_failing_job():
    batches = []
    batch_function = record_batches(int, batches)
    first_result, second_result, error, last_result = run_jobs([(batch_function, [item]) for item in "12x4"])
    assert (first_result, second_result, last_result, type(error)) == ([1], [2], [4], ValueError)
    assert "2x4" in batches


def test_scheduler_never_delays_a_single_client():
    async def submit_jobs():
        scheduler = BatchScheduler(64, 2, lambda size: None)
        asyncio.get_running_loop().call_later = lambda *_: asyncio.get_running_loop().call_at(1e12, print)
        return [await scheduler.run_job(sorted, [word]) for word in ("one", "two", "three")]

    async def submit_with_timeout():
        async with asyncio.timeout(60):
            return await submit_jobs()

    assert asyncio.run(submit_with_timeout()) == [["one"], ["two"], ["three"]]


def test_concurrent_requests_share_a_batch(start_server, executor, search_spy, translator, sentences, wait_until):
    texts = sentences[:14]
    expected = translator.translate(texts, "en")
    search_spy.should_block = lambda sources: True
    client = start_server(cache="off")
    futures = [executor.submit(client.translate, text, source="zh") for text in texts]
    wait_until(lambda: client.get_metric("queue_requests") == len(texts))
    search_spy.unblock()
    assert [future.result()["translatedText"] for future in futures] == expected
    assert client.get_metric("batch_size_count") == 3  # one per worker, then one for all queued requests


@pytest.mark.parametrize("separator", ["", "\n"], ids=["one line", "many lines"])
def test_long_text_does_not_block_short_requests(
    start_server, executor, search_spy, translator, sentences, wait_until, separator
):
    document, client = separator.join(sentences), start_server(cache="off")
    search_spy.should_block = lambda sources: len(sources) > 1
    document_future = executor.submit(client.translate, document, beam=1)
    wait_until(lambda: search_spy.blocked_count)
    assert client.translate("你好")["translatedText"] == translator.translate(["你好"])[0]
    assert not document_future.done()
    search_spy.unblock()
    translation = document_future.result()["translatedText"]
    assert max(search_spy.batch_sizes) <= 64
    assert [translation] == translator.translate([document], beam=1)


def test_long_text_is_cancelled_when_its_client_disconnects(
    start_server, search_spy, sentences, wait_until, start_upload
):
    client, body = start_server(cache="off"), json.dumps({"q": "".join(sentences), "beam": 1}).encode()
    search_spy.should_block = lambda sources: len(sources) > 1
    connection = start_upload(client, len(body), body)
    wait_until(lambda: search_spy.blocked_count)
    connection.close()
    wait_until(lambda: client.get_metric("queue_requests") == 0)
    search_spy.unblock()
    client.translate("你好")
    assert search_spy.blocked_count == 1


def test_html_translation_is_cancelled_when_its_client_disconnects(
    start_server, search_spy, sentences, wait_until, start_upload
):
    client = start_server(cache="off")
    body = json.dumps({"q": f"<p>{''.join(sentences)}</p>", "format": "html", "beam": 1}).encode()
    search_spy.should_block = lambda sources: len(sources) > 1
    connection = start_upload(client, len(body), body)
    wait_until(lambda: search_spy.blocked_count)
    connection.close()
    wait_until(lambda: client.get_metric("queue_requests") == 0)
    search_spy.unblock()
    client.translate("你好")
    assert search_spy.blocked_count == 1


def test_full_queue_returns_503_and_recovers(start_server, executor, search_spy, wait_until):
    client = start_server(cache="off", max_queue=2)
    search_spy.should_block = lambda sources: True
    futures = [executor.submit(client.translate, text) for text in ("你好", "再见")]
    wait_until(lambda: client.get_metric("queue_requests") == 2)
    error_response = client.post("/translate", json={"q": "谢谢"})
    assert (error_response.status_code, error_response.headers["retry-after"]) == (503, "1")
    assert "limit of 2" in error_response.json()["error"]
    assert client.get("/health").status_code == 200
    search_spy.unblock()
    assert all(future.result()["translatedText"] for future in futures)
    assert client.translate("谢谢")["translatedText"]


def test_long_text_alignment_matches_the_library(client, translator, sentences):
    text = "".join(sentences[:40])
    [detailed_translation] = translator.translate_in_detail([text], alignment=True, beam=1)
    links = client.translate(text, alignment=True, beam=1)["alignment"]
    assert [(tuple(link["source"]), tuple(link["target"])) for link in links] == detailed_translation.alignment


def test_keras_engine_batches_searches_but_samples_per_request(
    start_server, executor, pretrained_translator, sentences
):
    client = start_server(ServedModel("keras", pretrained_translator), cache="off")
    texts = [*sentences[:12], "".join(sentences[:40])]
    assert [
        response["translatedText"] for response in executor.map(client.translate, texts)
    ] == pretrained_translator.translate(texts)

    client, text = start_server(ServedModel("keras", pretrained_translator)), sentences[0]
    [seeded_sample] = pretrained_translator.translate([text], temperature=3, seed=7)
    assert client.translate(text, temperature=3, seed=7)["translatedText"] == seeded_sample
    samples = executor.map(lambda _: client.translate(text, temperature=3)["translatedText"], range(6))
    assert len(set(samples)) > 1
    assert client.get_metric("batch_size_count") == 7
    assert client.get_metric("cache_hits_total") == client.get_metric("cache_misses_total") == 0
