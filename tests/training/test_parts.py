import numpy as np
import pytest

from ganline.backend.interface import compile_function, ops
from ganline.nn.losses import compute_adversarial_loss
from ganline.training.accumulation import accumulate_gradients, init_accumulator
from ganline.training.adam import Adam, compute_linear_decay
from ganline.training.batches import sample_balanced_indices, sample_batch_indices


@pytest.mark.parametrize("beta1", [0.0, 0.5])
def test_adam_is_the_textbooks(beta1):
    adam, gradients = Adam(0.01, beta1, 0.99), np.random.default_rng(0).standard_normal((5, 7), np.float32)
    state, update = adam.init_state(np.ones(7, np.float32)), compile_function(adam.apply_gradient)
    weights, mean, square = 1, 0, 0
    for count, gradient in enumerate(gradients, 1):
        state = update(state, gradient)
        mean, square = beta1 * mean + (1 - beta1) * gradient, 0.99 * square + 0.01 * gradient**2
        weights -= 0.01 * mean / (1 - beta1**count) / (np.sqrt(square / (1 - 0.99**count)) + 1e-8)
    np.testing.assert_allclose(state["weights"], weights, rtol=1e-5)


def test_the_rate_falls_over_the_last_fraction():
    np.testing.assert_allclose(compute_linear_decay(np.float32([0, 50, 75, 100]), 100, 0.5), [1, 1, 0.5, 0])


def test_each_epoch_shows_every_row_once_in_a_new_order():
    first, second = np.concatenate([sample_batch_indices(step, 4, 10, seed=0) for step in range(5)]).reshape(2, 10)
    assert sorted(first) == sorted(second) == list(range(10))
    assert first.tolist() != second.tolist()


def test_a_rare_class_is_shown_as_often_as_a_common_one():
    members = [np.arange(30), np.array([30, 31])]
    rows = np.concatenate([sample_balanced_indices(step, 5, members, seed=0) for step in range(12)])
    assert np.bincount(rows).tolist() == [1] * 30 + [15, 15]


@pytest.mark.parametrize(
    ("kind", "as_real", "as_fake"),
    [("log", np.log1p(np.exp(-3)), np.log1p(np.exp(3))), ("least-squares", 4, 9), ("wgan-gp", -3, 3)],
)
def test_adversarial_losses(kind, as_real, as_fake):
    losses = [float(compute_adversarial_loss(kind, np.float32([3, 3]), real)) for real in (True, False)]
    assert losses == pytest.approx([as_real, as_fake], rel=1e-5)


@pytest.mark.both_backends
def test_a_batch_in_parts_gives_the_step_of_the_whole():
    adam, weights = Adam(0.1), np.float32([1, 2])
    batch = {"pixels": np.random.default_rng(0).standard_normal((12, 2), np.float32)}

    def phase(state, batch, _):
        return ops.mean(state["g"]["weights"] * batch["pixels"], axis=0), {}, {}

    def after_two_steps(parts):
        state = {"g": adam.init_state(weights)} | init_accumulator(parts, g=weights)
        for update in accumulate_gradients(phase, "g", adam, parts) * 2:
            state |= compile_function(update)(state, batch, None)[0]
        return np.stack([state["g"][name] for name in ("weights", "mean", "square")])

    np.testing.assert_allclose(after_two_steps(3), after_two_steps(1), rtol=1e-4)
