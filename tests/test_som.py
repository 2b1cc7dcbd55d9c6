import numpy as np
import pytest
from minisom import MiniSom

from clasm.induction.maps import compute_signs
from clasm.som.rows import Rows
from clasm.som.stability import Schedule, train_until_stable
from clasm.som.trainers import FastTrainer, MiniSomTrainer


def random_halves(rng, rows=300, columns=24):
    typical = rng.integers(0, 3, columns)
    odd = rng.integers(-2, 3, (rows, columns))
    return np.where(rng.random((rows, columns)) < 0.3, odd, typical).astype(np.int8)


@pytest.mark.parametrize(
    ("side", "rate", "sigma"), [(1, 0.5, 1), (3, 0.9, 2), (7, 0.1, 0.4), (10, 0.5, 3), (13, 0.2, 1)]
)
def test_kernel_gives_minisoms_weights(side, rate, sigma):
    rng = np.random.default_rng(side)
    halves = random_halves(rng)
    start, order = rng.random((side, side, 24), np.float32), rng.integers(300, size=1200)
    reference = MiniSom(side, side, 24, sigma=sigma, learning_rate=rate)
    reference.get_weights()[...] = start
    reference.train(halves[order] / 2, len(order))
    for kind in (FastTrainer, MiniSomTrainer):
        trainer = kind(start, Rows.from_halves(halves))
        trainer.train(order, rate, sigma)
        np.testing.assert_allclose(trainer.weights(), reference.get_weights(), atol=2e-5)
        winners = [np.ravel_multi_index(reference.winner(row), (side, side)) for row in halves / 2]
        assert trainer.winners().tolist() == winners


@pytest.mark.parametrize("seed", range(8))
def test_sparse_rows_lose_nothing(seed):
    rng = np.random.default_rng(seed)
    halves = random_halves(rng, int(rng.integers(1, 600)), int(rng.integers(1, 40)))
    assert np.array_equal(Rows.from_halves(halves).dense(), halves / 2)


@pytest.mark.parametrize(
    ("schedule", "stable"), [(Schedule(), True), (Schedule(most_epochs=2), False)]
)
def test_a_map_that_reaches_the_cap_is_not_called_stable(schedule, stable):
    rng = np.random.default_rng(0)
    halves = (2 * rng.integers(2, size=(6, 20))).astype(np.int8)
    trainer = FastTrainer(rng.random((5, 5, 20), np.float32), Rows.from_halves(halves))
    result = train_until_stable(
        trainer, np.arange(6), 6, lambda w: compute_signs(w, 0.9), schedule, rng
    )
    assert result.stable == stable
