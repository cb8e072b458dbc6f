"""The peer's model as a function from Chinese sentences to English ones, on either of its engines."""

from collections.abc import Callable
from pathlib import Path

from corpus import TranslateFunction
from peer.text import detokenize_english, load_bpe, tokenize_chinese

SearchFunction = Callable[[list[list[str]]], list[list[str]]]


def load_opennmt_translator(
    directory: Path, beam_size: int, batch_size: int, checkpoint: str | None = None
) -> TranslateFunction:
    import tensorflow as tf  # here, so that CTranslate2 is measured without it

    from peer.model import restore_model

    serve_function = restore_model(directory, beam_size, checkpoint).serve_function()

    def search(sources: list[list[str]]) -> list[list[str]]:
        targets: list[list[str]] = [[] for _ in sources]
        sorted_indices = sorted(range(len(sources)), key=lambda index: len(sources[index]))  # least padding
        for start in range(0, len(sorted_indices), batch_size):
            indices = sorted_indices[start : start + batch_size]
            lengths = [len(sources[index]) for index in indices]
            padded_sources = [sources[index] + [""] * (lengths[-1] - len(sources[index])) for index in indices]
            output = serve_function({"tokens": tf.constant(padded_sources), "length": tf.constant(lengths)})
            best_hypotheses = zip(indices, output["tokens"].numpy()[:, 0], output["length"].numpy()[:, 0], strict=True)
            for index, tokens, length in best_hypotheses:
                targets[index] = [token.decode() for token in tokens[:length]]
        return targets

    return _add_tokenization(directory, search)


def load_ctranslate2_translator(directory: Path, beam_size: int, batch_size: int) -> TranslateFunction:
    import ctranslate2

    # On two cores, two batches at once with a thread each beat two threads on one batch.
    translator = ctranslate2.Translator(str(directory / "ct2"), compute_type="int8", inter_threads=2, intra_threads=1)

    def search(sources: list[list[str]]) -> list[list[str]]:
        results = translator.translate_batch(sources, beam_size=beam_size, max_batch_size=batch_size)
        return [result.hypotheses[0] for result in results]

    return _add_tokenization(directory, search)


def _add_tokenization(directory: Path, search: SearchFunction) -> TranslateFunction:
    bpe = load_bpe(directory, "zh")

    def translate(sentences: list[str]) -> list[str]:
        sources = [bpe.segment_tokens(tokenize_chinese(sentence)) for sentence in sentences]
        return [detokenize_english(target) for target in search(sources)]

    return translate
