"""The report's components that need no trained model."""

import re
from string import Formatter

import pytest

from keras_nmt import runtime
from keras_nmt.config import ModelConfig
from keras_nmt.data.cleaning import RULES
from keras_nmt.evaluation.error_analysis import ERROR_TYPES
from keras_nmt.models.recurrent import RecurrentModel
from keras_nmt.models.transformer import Transformer
from keras_nmt.reporting.architecture_diagram import draw_architecture
from keras_nmt.reporting.localization import CATALOG_DIRECTORY, Localizer, load_catalog
from keras_nmt.reporting.parameter_counts import get_symbol_values, list_components
from keras_nmt.reporting.plotting import apply_plot_style
from keras_nmt.reporting.sections.training import read_curves

TRANSFORMER_CONFIG = {"heads": 2, "feed_forward": 20}
RECURRENT_CONFIG = {"architecture": "recurrent"}


@pytest.mark.parametrize(
    ("overrides", "source_size"),
    [
        (TRANSFORMER_CONFIG, None),
        (TRANSFORMER_CONFIG | {"norm": "layer", "bias": True, "positions": "relative", "output_bias": True}, 17),
        (TRANSFORMER_CONFIG | {"norm": "layer", "pre_norm": False, "output_bias": True, "activation": "swish"}, None),
        (RECURRENT_CONFIG | {"copy_words": True}, None),
        (RECURRENT_CONFIG | {"attention": "none", "decoder_layers": 1}, 17),
        (RECURRENT_CONFIG | {"cell": "lstm", "attention": "dot"}, 17),
        (RECURRENT_CONFIG | {"cell": "lstm", "attention": "none"}, None),
    ],
)
def test_parameter_formulas_match_keras_count(overrides, source_size):
    config = ModelConfig(**{"width": 12, "encoder_layers": 3, "decoder_layers": 2} | overrides)
    network = (Transformer if config.architecture == "transformer" else RecurrentModel)(config, source_size, 23)
    symbol_values, components = get_symbol_values(config, source_size, 23), list_components(config, source_size is None)
    assert (
        sum(component.instance_count * component.count_parameters(symbol_values) for component in components)
        == network.count_params()
    )

    localizer = Localizer("zh", "model")
    assert all(localizer.get_message(component.name) for component in components)
    with apply_plot_style():
        labels = [text.get_text() for text in draw_architecture(config, localizer).axes[0].texts]
    assert "× 3" in labels
    assert any("注意力" in label for label in labels) == config.has_attention


def test_catalogs_have_the_same_format_fields_in_both_languages():
    for path in CATALOG_DIRECTORY.iterdir():
        for key, translations in load_catalog(path.stem).items():
            assert set(translations) == {"en", "zh"}, key  # an unquoted comma would add a third key
            english_fields, chinese_fields = (
                {field[1:3] for field in Formatter().parse(text) if field[1]} for text in translations.values()
            )
            assert english_fields == chinese_fields, key
            assert not re.search("[，。；] ", translations["zh"].replace("， {", "")), key


def test_catalogs_cover_all_cleaning_rules_and_error_categories():
    assert {*RULES, *(f"{rule}_means" for rule in RULES)} <= set(load_catalog("data"))
    assert {*ERROR_TYPES, *(f"{kind} means" for kind in ERROR_TYPES)} <= set(load_catalog("results"))


def test_read_curves_merges_truncated_logs_of_a_resumed_run(tmp_path):
    tf = runtime.import_tensorflow()
    for run_index, losses in enumerate([{1: 9.0, 2: 8.0, 3: 7.0}, {2: 6.0, 3: 5.0, 4: 4.0}]):
        writer = tf.summary.create_file_writer(str(tmp_path / "part"))
        with writer.as_default():
            tf.summary.text("translations", "not a curve", 1)
            for step, loss in losses.items():
                tf.summary.scalar("loss", loss, step)
        writer.close()
        (event_file,) = (tmp_path / "part").iterdir()
        (tmp_path / f"events.out.tfevents.{run_index}").write_bytes(
            event_file.read_bytes()[:-5]
        )  # truncates the last event
        event_file.unlink()
    assert read_curves(tmp_path) == {"loss": {1: 9.0, 2: 6.0, 3: 5.0}}
    assert read_curves(tmp_path / "absent") == {}
