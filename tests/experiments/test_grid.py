import pytest

from keras_nmt.errors import UserError
from keras_nmt.experiments.grid import Grid


@pytest.fixture
def load_grid(tmp_path):
    def load_from_text(text, overrides=None):
        (tmp_path / "grid.yaml").write_text(text, "utf-8")
        return Grid.load(tmp_path / "grid.yaml", {"training": {"steps": 5}} if overrides is None else overrides)

    return load_from_text


def test_decoding_options_add_no_training_points(load_grid):
    grid = load_grid("settings: {length_penalty: 0.5}\ngrid: {model: {width: [32, 64]}, seed: [1, 2], beam: [1, 5]}")
    assert [(point.settings["model"]["width"], point.settings["seed"]) for point in grid.training_points] == [
        (32, 1),
        (32, 2),
        (64, 1),
        (64, 2),
    ]
    assert [point.settings for point in grid.decoding_points] == [
        {"length_penalty": 0.5, "beam": beam} for beam in (1, 5)
    ]


def test_labels_omit_directories_and_stay_distinct(load_grid):
    text = "grid: {init: [null, /home/ann/a, /home/ann/b], augment.thesaurus: [x/t.txt, y/t.txt, y/u.txt]}"
    training_points = load_grid(text).training_points
    assert [point.labels["init"] for point in training_points[::3]] == ["null", "(redacted) #2", "(redacted) #3"]
    assert [point.labels["augment.thesaurus"] for point in training_points[:3]] == ["t.txt #1", "t.txt #2", "u.txt"]
    assert training_points[3].settings["init"] == "/home/ann/a"


def test_budget_override_replaces_the_file_budget(load_grid):
    text = "settings: {training: {minutes: 9, patience: 2}}\ngrid: {beam: [1]}"
    assert load_grid(text, {}).budget == {"minutes": 9}
    assert load_grid(text).training_points[0].settings == {"training": {"steps": 5, "patience": 2}}


def test_sampling_uses_a_fixed_seed(load_grid):
    assert load_grid("grid: {temperature: [0.5]}").decoding_points[0].settings == {"temperature": 0.5, "seed": 1}


@pytest.mark.parametrize(
    ("name", "training_count", "decoding_count"),
    [("width-and-dropout", 4, 2), ("architectures", 3, 4), ("techniques", 19, 1)],
)
def test_shipped_grids_expand_to_the_expected_size(repository_root, name, training_count, decoding_count):
    grid = Grid.load(repository_root / f"configs/{name}.yaml", {})
    assert (len(grid.training_points), len(grid.decoding_points)) == (training_count, decoding_count)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "varies nothing"),
        ("model.width: [32, 64]", "settings, variants and grid"),
        ("grid: [beam]", "settings, variants and grid"),
        ("grid: {beam: 5}", "needs a list"),
        ("grid: {beam: []}", "needs a list"),
        ("grid: {beam: [1, 1]}", "same value twice"),
        ("grid: {beam: [1, 500]}", "The beam must be"),
        ("grid: {beam: [5], top_k: [3]}", "Sampling replaces"),
        ("grid: {model.widht: [32]}", "Unknown setting 'model.widht'"),
        ("grid: {width: [32]}", "write model.width"),
        ("grid: {model.width: [64, 100], preset: [base]}", "With model.width 100, preset base: .*multiple of heads"),
        ("grid: {training.minutes: [1, 2]}", "same budget"),
        ("variants: {a: {preset: huge}}", "With a: Unknown preset"),
        ("variants: {a: small}", "must hold"),
        ("variants: {a: {beam: 1}}", "Put it under `grid`"),
        ("variants: {a: {seed: 1}}\ngrid: {seed: [2]}", "Keep one"),
        (f"grid: {{seed: {list(range(100))}, beam: {list(range(1, 12))}}}", "1,100 rows"),
    ],
)
def test_invalid_grid_is_rejected(load_grid, text, message):
    with pytest.raises(UserError, match=message):
        load_grid(text)


def test_missing_budget_and_overridden_axis_are_rejected(load_grid):
    with pytest.raises(UserError, match="`minutes`"):
        load_grid("grid: {beam: [1]}", {})
    with pytest.raises(UserError, match="direction varies"):
        load_grid("grid: {direction: [both, zh-en]}", {"direction": "both"})
