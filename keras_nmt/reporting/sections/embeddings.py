"""Section 6: a t-SNE projection of the token embeddings, and nearest neighbors."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from keras_nmt.files import write_lines
from keras_nmt.reporting.context import ReportContext
from keras_nmt.reporting.document import Block, Command, FigureBlock, Note, Paragraph, Table
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import LANGUAGE_COLORS, create_subplots, format_token_label
from keras_nmt.text.languages import HAN, LANGUAGES, LATIN, Language
from keras_nmt.text.pretokenizers import SPACE_MARKER

_WORD_PATTERNS = {"zh": re.compile(f"{SPACE_MARKER}?[{HAN}]+"), "en": re.compile(f"{SPACE_MARKER}[{LATIN}]{{2,}}")}
_MAX_EXPORTED_TOKENS, _MAX_PLOTTED_TOKENS = 1000, 200  # per language
_MIN_TOKEN_COUNT = 10
_EXAMPLE_RANKS = (40, 80, 120, 160, 200)
_NEIGHBOR_COUNT = 6
_PERPLEXITY = 15
# Horizontal alignment, vertical alignment and offset in points, in order of preference.
_LABEL_PLACEMENTS = (
    ("center", "bottom", (0, 1.5)),
    ("center", "top", (0, -2)),
    ("left", "center", (2, 0)),
    ("right", "center", (-2, 0)),
)


class EmbeddingSample(NamedTuple):
    """The most frequent word tokens of one embedding table, sorted by rank."""

    name: str
    labels: list[str]
    languages: list[Language]
    ranks: np.ndarray  # 1-based frequency rank within the token's language
    vectors: np.ndarray  # (tokens, width)


def generate_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    """Yield a plot per embedding table and the neighbor table, and write the TensorBoard projector's files."""
    get_message, is_shared = localizer.get_message, context.model_directory.dictionaries.shared
    language_groups: list[tuple[Language, ...]] = [LANGUAGES] if is_shared else [("zh",), ("en",)]
    samples = [_sample_embeddings(context, languages) for languages in language_groups]
    samples = [sample for sample in samples if len(sample.labels) >= _MIN_TOKEN_COUNT]
    if not samples:
        yield Note(get_message("too_few"))
        return
    yield Paragraph(
        localizer.join_sentences(get_message("introduction"), get_message("shared" if is_shared else "separate"))
    )
    for sample in samples:
        yield _plot_projection(sample, localizer)
    if rows := [row for sample in samples for row in _generate_neighbor_rows(sample)]:
        header = localizer.get_messages("token", "rank", "neighbours")
        yield Table(get_message("neighbours_caption"), header, "lrp", rows)
    _write_projector_files(samples, context.output_directory / "projector")
    yield Paragraph(get_message("projector", tokens=sum(len(sample.labels) for sample in samples)))
    yield Command("tensorboard --logdir projector")


def _sample_embeddings(context: ReportContext, languages: tuple[Language, ...]) -> EmbeddingSample:
    entries = []
    for language in languages:
        tokens = context.model_directory.dictionaries[language].text_tokens
        counts = context.profile.token_counts[language]
        word_ids = [token_id for token_id, token in tokens.items() if _WORD_PATTERNS[language].fullmatch(token)]
        # Ids are assigned by frequency, so they break ties between the tokens that a small sample lacks.
        ranked_ids = sorted((-counts.get(token_id, 0), token_id) for token_id in word_ids)[:_MAX_EXPORTED_TOKENS]
        entries += [(rank, language, token_id, tokens[token_id]) for rank, (_, token_id) in enumerate(ranked_ids, 1)]
    entries.sort()
    is_target = context.target_language in languages
    embedding = context.network.target_embedding if is_target else context.network.source_embedding
    return EmbeddingSample(
        "-".join(languages),
        [format_token_label(token) for *_, token in entries],
        [language for _, language, *_ in entries],
        np.array([rank for rank, *_ in entries]),
        embedding.table.numpy()[[token_id for _, _, token_id, _ in entries]],
    )


def _normalize_vectors(sample: EmbeddingSample, token_count: int) -> np.ndarray:
    """Center the first `token_count` vectors per language, whose offset would dominate, and scale to unit length."""
    vectors, languages = sample.vectors[:token_count].astype("float64"), np.array(sample.languages[:token_count])
    for language in set(languages):
        vectors[languages == language] -= vectors[languages == language].mean(axis=0)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _plot_projection(sample: EmbeddingSample, localizer: Localizer) -> FigureBlock:
    token_count = int((sample.ranks <= _MAX_PLOTTED_TOKENS).sum())
    perplexity = min(_PERPLEXITY, (token_count - 1) // 3)
    with threadpool_limits(1):  # on a loaded machine, thread synchronization costs more than the computation
        points = TSNE(perplexity=perplexity, random_state=0).fit_transform(_normalize_vectors(sample, token_count))
    figure, (axes,) = create_subplots(height=6.4 if len(set(sample.languages)) > 1 else 4.0, grid=False)
    colors = [LANGUAGE_COLORS[language] for language in sample.languages[:token_count]]
    axes.scatter(*points.T, s=5, c=colors, linewidths=0, alpha=0.35)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    FigureCanvasAgg(figure).draw()  # so that the axes have their final size
    _draw_non_overlapping_labels(axes, points, sample.labels, colors)
    language_names = [localizer.get_message(language) for language in LANGUAGES if language in sample.languages]
    languages = localizer.get_message("and").join(language_names)
    caption = localizer.get_message("plot_caption", tokens=token_count, languages=languages, perplexity=perplexity)
    return FigureBlock(f"embeddings-{sample.name}", caption, figure)


def _draw_non_overlapping_labels(axes: Axes, points: np.ndarray, labels: list[str], colors: list[str]) -> None:
    occupied_boxes: list[Bbox] = []
    for point, label, color in zip(points, labels, colors, strict=False):
        text = axes.annotate(label, point, (0, 0), textcoords="offset points", size=7, color=color, in_layout=False)
        for horizontal_alignment, vertical_alignment, offset in _LABEL_PLACEMENTS:
            text.set(horizontalalignment=horizontal_alignment, verticalalignment=vertical_alignment, position=offset)
            box = text.get_window_extent().padded(1.5, 0)
            if not box.count_overlaps(occupied_boxes) and axes.bbox.containsx(box.x0) and axes.bbox.containsx(box.x1):
                occupied_boxes.append(box)
                break
        else:
            text.remove()


def _generate_neighbor_rows(sample: EmbeddingSample) -> Iterator[list[str]]:
    unit_vectors = _normalize_vectors(sample, len(sample.labels))
    for query_index in np.flatnonzero(np.isin(sample.ranks, _EXAMPLE_RANKS)):
        similarities = unit_vectors @ unit_vectors[query_index]
        neighbor_indices = [index for index in np.argsort(-similarities) if index != query_index][:_NEIGHBOR_COUNT]
        neighbors = ", ".join(f"{sample.labels[index]} {similarities[index]:.2f}" for index in neighbor_indices)
        yield [sample.labels[query_index], str(sample.ranks[query_index]), neighbors]


def _write_projector_files(samples: list[EmbeddingSample], directory: Path) -> None:
    directory.mkdir()
    config_lines = []
    for sample in samples:
        tensor_path, metadata_path = f"vectors-{sample.name}.tsv", f"tokens-{sample.name}.tsv"
        np.savetxt(directory / tensor_path, sample.vectors, "%.4g", "\t")
        rows = zip(sample.labels, sample.languages, strict=True)
        write_lines(directory / metadata_path, ["token\tlanguage", *map("\t".join, rows)])
        fields = f'tensor_name: "{sample.name}" tensor_path: "{tensor_path}" metadata_path: "{metadata_path}"'
        config_lines.append(f"embeddings {{ {fields} }}")
    write_lines(directory / "projector_config.pbtxt", config_lines)
