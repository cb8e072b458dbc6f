from types import SimpleNamespace

import numpy as np
import pytest

from keras_nmt.config import TrainingConfig
from keras_nmt.data.readers import Pair
from keras_nmt.training import time_budget
from keras_nmt.training.schedules import WarmupInverseSquareRoot, WarmupLinearDecay, build_schedule
from keras_nmt.training.training_state import TrainingState


def test_inverse_square_root_schedule_matches_equation_3():
    schedule = WarmupInverseSquareRoot((512 * 4000) ** -0.5, 4000)
    for step in (1, 100, 4000, 50_000):
        assert float(schedule(step - 1)) == pytest.approx(512**-0.5 * min(step**-0.5, step * 4000**-1.5), rel=1e-5)


def test_linear_schedule_warms_up_and_decays_to_zero():
    schedule = WarmupLinearDecay(2.0, 10, 100, decay_fraction=0.5)
    assert [float(schedule(step)) for step in (0, 9, 50, 75, 100)] == pytest.approx([0.2, 2, 2, 1, 0])


def test_cosine_schedule_doubles_each_cycle_and_ends_at_total_steps():
    schedule = build_schedule(TrainingConfig(schedule="cosine", learning_rate=2.0, warmup_steps=10), total_steps=150)
    rates = np.array([float(schedule(step)) for step in range(151)])
    assert list(np.flatnonzero(np.diff(rates) > 1) + 1) == [30, 70]
    assert rates[[0, 9, 10, 20, 30, 50, 70, 110, 150]] == pytest.approx([0.2, 2, 2, 1, 2, 1, 2, 1, 0], abs=1e-5)


@pytest.mark.parametrize("name", ["linear", "inverse_sqrt", "cosine", "plateau"])
@pytest.mark.parametrize("total_steps", [1, 2, 7.5])
def test_schedules_are_positive_in_very_short_runs(name, total_steps):
    schedule = build_schedule(TrainingConfig(schedule=name), total_steps)
    assert all(0 < float(schedule(step)) <= 0.00401 for step in range(int(total_steps)))


@pytest.mark.parametrize(
    ("metric", "expected_is_best", "expected_counts"),
    [
        ("bleu", [1, 0, 1, 0], [0, 1, 0, 1]),
        ("loss", [1, 1, 0, 0], [0, 0, 1, 2]),
        ("bleu_or_loss", [1, 0, 1, 0], [0, 0, 0, 1]),
    ],
)
def test_dev_metric_determines_improvement(metric, expected_is_best, expected_counts):
    state, config = TrainingState(), TrainingConfig(dev_metric=metric)
    scores = [(10, 3.0), (9, 2.0), (11, 2.5), (8, 2.6)]
    actual = [
        (state.record_validation(bleu, loss, config), state.validations_without_improvement) for bleu, loss in scores
    ]
    assert actual == list(zip(expected_is_best, expected_counts, strict=True))


def test_plateau_count_increments_every_plateau_patience_validations():
    state, config = TrainingState(), TrainingConfig(plateau_patience=2)
    for _ in range(6):
        state.record_validation(1.0, 1.0, config)
    assert state.plateau_count == 2


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=10.0)
    monkeypatch.setattr(time_budget, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


def test_budget_estimates_total_steps_from_the_time_limit(clock):
    budget, step = time_budget.TrainingBudget(start_time=0.0, minutes=1, max_steps=None), 0
    budget.reserved_seconds = 5
    while step < (total_steps := budget.estimate_total_steps(step)):
        assert step < 2 or total_steps == pytest.approx(90)
        step, clock.seconds = step + 1, clock.seconds + 0.5
        if step == 1:
            budget.start_timing(step)
    assert (step, clock.seconds) == (90, 55)


@pytest.mark.parametrize(
    ("seconds_per_pair", "min_count", "max_count"), [(0.001, 1000, 1000), (0.1, 180, 200), (10, 16, 16)]
)
def test_iterate_chunks_yields_the_pairs_that_fit_the_timeout(clock, seconds_per_pair, min_count, max_count):
    processed_pairs = []
    for chunk in time_budget.iterate_chunks(list(range(1000)), timeout=20):
        processed_pairs += chunk
        clock.seconds += seconds_per_pair * len(chunk)
    assert min_count <= len(processed_pairs) <= max_count
    assert processed_pairs == list(range(len(processed_pairs)))


def test_reserved_time_grows_with_seconds_per_token_up_to_a_limit():
    pairs = [Pair("你好" * 5, "Hello.", "dev.tsv", 1)] * 1000

    def estimate_reserve(seconds_per_token):
        estimator = time_budget.EvaluationTimeEstimator(600, pairs, pairs, direction_count=1)
        estimator.record_training_speed(seconds_per_token)
        return estimator.estimate_reserved_seconds()

    assert estimate_reserve(1e-4) < 15 < estimate_reserve(1e-3) < estimate_reserve(1.0) < 180
