"""Writing a model's experiment report."""

import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from keras_nmt import __version__, runtime
from keras_nmt.data.corpus import read_held_out
from keras_nmt.decoding.options import DEFAULT_BEAM_SIZE, SearchOptions
from keras_nmt.errors import Parameter, UserError
from keras_nmt.evaluation.ablation_table import read_ablation
from keras_nmt.files import create_directory_atomically, require_unused_path
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY, ModelDirectory
from keras_nmt.reporting.context import EvaluationPairs, ReportContext, find_evaluation_pairs, find_training_data
from keras_nmt.reporting.document import Document, Section
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.plotting import apply_plot_style
from keras_nmt.reporting.renderers import save_figures, write_html, write_latex
from keras_nmt.reporting.sections.results import describe_evaluation_pairs
from keras_nmt.text.languages import LANGUAGE_NAMES, Language, is_traditional_code, parse_language
from keras_nmt.translation.translator import Translator

logger = logging.getLogger(__name__)


def write_report(
    model: str | Path | None,
    output_directory: Path,
    *,
    data: Sequence[str] = (),
    language: str = "en",
    to: str | None = None,
    beam: int = DEFAULT_BEAM_SIZE,
    ablation: Path | None = None,
    encoding: str | None = None,
    columns: str | None = None,
) -> Path:
    """Write the report as HTML and LaTeX, with its figures. The directory is created atomically.

    Args:
        model: The model directory, or `None` for the shipped model.
        output_directory: The directory to create.
        data: Files with the pairs to score. The default is the run's test split, or else a built-in sample.
        language: The language of the headings and captions.
        to: The target language whose attention and errors are shown. The default is the model's first.
        beam: The beam size.
        ablation: The path of an ablation table to include.
        encoding: The encoding of `data`.
        columns: The columns of `data` that hold the sentences.

    Returns:
        The path of the HTML file.

    Raises:
        UserError: If an argument is invalid. Arguments are validated before TensorFlow is imported.
    """
    require_unused_path(output_directory)
    SearchOptions(beam=beam)
    if any(is_traditional_code(code) for code in (language, to) if code):
        raise UserError("The report is written and scored in simplified Chinese. Use zh.")
    localizer = Localizer(parse_language(language))
    target_language = _resolve_target_language(ModelDirectory.open(model), to)
    ablation_table = read_ablation(ablation) if ablation else None
    pairs = read_held_out(list(data), encoding, columns)

    runtime.import_tensorflow()  # suppresses its startup log, which an import through Keras would print
    translator = Translator.load(model)
    logger.info("Looking for the training corpus.")
    training_data = find_training_data(translator.model_directory)
    if pairs:
        evaluation_pairs = EvaluationPairs("explicit", list(data), pairs)
    else:
        evaluation_pairs = find_evaluation_pairs(translator.model_directory, training_data)
    with create_directory_atomically(output_directory) as temporary_directory, apply_plot_style():
        context = ReportContext(
            translator, training_data, evaluation_pairs, target_language, beam, ablation_table, temporary_directory
        )
        document = _build_document(context, localizer)
        logger.info("Drawing the figures.")
        save_figures(document, temporary_directory)
        write_html(document, temporary_directory)
        write_latex(document, temporary_directory)
    return output_directory / "report.html"


def _resolve_target_language(model_directory: ModelDirectory, to: str | None) -> Language:
    supported_languages = model_directory.config.targets
    target_language = parse_language(to) if to else supported_languages[0]
    if target_language not in supported_languages:
        language_name = LANGUAGE_NAMES[supported_languages[0]]
        raise UserError(t"This model translates only into {language_name}. Omit {Parameter('to')}.")
    return target_language


def _build_document(context: ReportContext, localizer: Localizer) -> Document:
    logger.info("Translating %s.", describe_evaluation_pairs(context, Localizer("en")))
    summary = _format_summary(context, localizer)
    sections = _build_sections(context, localizer)
    model_path = context.model_directory.path.resolve()
    subtitle = localizer.get_message(
        "subtitle",
        name=localizer.get_message("shipped") if model_path == PRETRAINED_DIRECTORY.resolve() else model_path.name,
        hash=context.model_directory.compute_content_hash()[:12],
        version=__version__,
        date=date.today(),
    )
    return Document(localizer.get_message("report"), subtitle, summary, sections, localizer)


def _build_sections(context: ReportContext, localizer: Localizer) -> list[Section]:
    # Deferred until the arguments are validated: these import Keras, TensorBoard and scikit-learn.
    from keras_nmt.reporting.sections import attention, data, embeddings, model, results, training, vocabulary

    modules = (data, vocabulary, model, training, attention, embeddings, results)
    sections = []
    for number, module in enumerate(modules, 1):
        topic = module.__name__.rpartition(".")[2]
        logger.info("Section %d of %d: %s.", number, len(modules), topic)
        section_localizer = localizer.with_topic(topic)
        blocks = list(module.generate_blocks(context, section_localizer))
        sections.append(Section(section_localizer.get_message("title"), blocks))
    return sections


def _format_summary(context: ReportContext, localizer: Localizer) -> str:
    config = context.model_directory.config.model
    score_summaries = (
        localizer.get_message(
            "summary_score",
            direction=localizer.format_direction(target_language),
            bleu=measurements["bleu"].score,
            chrf=measurements["chrf"].score,
        )
        for target_language, measurements in context.measurements.items()
    )
    return localizer.get_message(
        "summary_text",
        kind=localizer.get_message(config.cell if config.architecture == "recurrent" else "transformer"),
        parameters=context.network.count_params(),
        pairs=describe_evaluation_pairs(context, localizer),
        scores=localizer.get_message("semicolon").join(score_summaries),
    )
