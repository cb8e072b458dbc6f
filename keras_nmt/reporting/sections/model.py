"""Section 3: the architecture and its parameter counts."""

from collections.abc import Iterator

from keras_nmt.reporting.architecture_diagram import draw_architecture
from keras_nmt.reporting.context import ReportContext
from keras_nmt.reporting.document import Block, FigureBlock, Heading, Note, Paragraph, Table, format_percentage
from keras_nmt.reporting.localization import Localizer
from keras_nmt.reporting.parameter_counts import Component, SymbolValues, get_symbol_values, list_components
from keras_nmt.text.languages import get_opposite_language


def generate_blocks(context: ReportContext, localizer: Localizer) -> Iterator[Block]:
    """Yield the architecture's description and diagram, and the parameter table, checked against Keras's count."""
    config, dictionaries = context.model_directory.config.model, context.model_directory.dictionaries
    yield Paragraph(_describe_architecture(context, localizer))
    caption = localizer.get_message(f"{config.architecture}_caption")
    yield FigureBlock("model", caption, draw_architecture(config, localizer))

    yield Heading(localizer.get_message("parameters"))
    source_size = (
        None
        if dictionaries.shared
        else dictionaries.get_embedding_row_count(get_opposite_language(context.target_language))
    )
    symbol_values = get_symbol_values(
        config, source_size, dictionaries.get_embedding_row_count(context.target_language)
    )
    components = list_components(config, dictionaries.shared)
    total_count = sum(component.instance_count * component.count_parameters(symbol_values) for component in components)
    keras_count = context.network.count_params()
    if total_count == keras_count:
        yield Paragraph(localizer.get_message("agrees", total=total_count, counted=keras_count))
    else:
        yield Note(localizer.get_message("disagrees", total=total_count, counted=keras_count))
    yield _build_parameter_table(components, symbol_values, total_count, localizer)


def _describe_architecture(context: ReportContext, localizer: Localizer) -> str:
    config = context.model_directory.config.model
    config_values = config.model_dump() | {"cell": config.cell.upper()}
    sentences = [localizer.get_message(f"{config.architecture}_text", **config_values)]
    if config.architecture == "transformer":
        sentences += localizer.get_messages(
            "pre_norm" if config.pre_norm else "post_norm", f"positions_{config.positions}"
        )
    else:
        sentences.append(
            localizer.get_message("attends" if config.has_attention else "does_not_attend", **config_values)
        )
    if len(context.model_directory.config.targets) > 1:
        sentences.append(localizer.get_message("two_way"))
    return localizer.join_sentences(*sentences)


def _build_parameter_table(
    components: list[Component], symbol_values: SymbolValues, total_count: int, localizer: Localizer
) -> Table:
    rows = []
    for component in components:
        count_per_instance = component.count_parameters(symbol_values)
        parameter_count = component.instance_count * count_per_instance
        rows.append(
            [
                localizer.get_message(component.name),
                component.format_formula(),
                f"{count_per_instance:,}",
                f"{component.instance_count:d}",
                f"{parameter_count:,}",
                format_percentage(parameter_count, total_count),
            ]
        )
    legend = localizer.join_items(
        localizer.get_message("symbol", symbol=symbol, value=value, meaning=localizer.get_message(f"symbol_{symbol}"))
        for symbol, value in symbol_values.items()
        if any(symbol in component.formula for component in components)
    )
    header = localizer.get_messages("part", "formula", "each", "copies", "parameters", "share")
    footer = [
        localizer.get_message("total"),
        "",
        "",
        "",
        f"{total_count:,}",
        format_percentage(total_count, total_count),
    ]
    return Table(localizer.get_message("parameters_caption", legend=legend), header, "plrrrr", rows, footer)
