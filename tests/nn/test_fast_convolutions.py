"""The faster algorithms on a CPU equal the direct convolution, which XLA keeps."""

import numpy as np
import pytest

from ganline.backend.interface import (
    compile_for_any_size,
    compile_function,
    compute_gradient,
    framework,
    ops,
    to_device,
    to_numpy,
)
from ganline.models.translation.layers import Conv
from ganline.nn.fast_convolutions import convolve_optimized, select_algorithm
from ganline.nn.functional import normalize_images

pytestmark = pytest.mark.skipif(framework.xla, reason="XLA keeps the direct convolution")


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("padding", ["constant", "reflect", None])
@pytest.mark.parametrize(
    ("algorithm", "shape", "size", "outputs", "stride"),
    [
        ("winograd", (2, 22, 25, 48), 3, 56, 1),
        ("winograd", (2, 16, 16, 48), 3, 48, 1),
        ("columns", (2, 9, 12, 8), 7, 3, 1),
        ("patches", (2, 4, 3, 48), 3, 56, 1),
        ("patches", (1, 9, 6, 48), 3, 56, 2),
        ("patches", (2, 4, 8, 48), 4, 56, 2),
    ],
)
def test_values_and_two_derivatives_equal_the_direct_convolution(
    algorithm, shape, size, outputs, stride, padding, monkeypatch
):
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(shape, np.float32), rng.standard_normal((size, size, shape[3], outputs), np.float32)]

    def compute_loss(inputs):
        y = convolve_optimized(*inputs, stride, padding)
        return ops.square(y), y

    def compute_penalty(inputs):  # as R1 and WGAN-GP do
        gradients, y = compute_gradient(compute_loss, inputs)
        return ops.square(gradients[0]), [y, *gradients]

    def compute_results():
        second, first = compile_function(lambda inputs: compute_gradient(compute_penalty, inputs))(inputs)
        return to_numpy([*first, *second])

    assert select_algorithm(*to_device(inputs), stride) == algorithm
    actual = compute_results()
    monkeypatch.setattr("ganline.nn.fast_convolutions.select_algorithm", lambda *_: "direct")
    for actual_array, expected_array in zip(actual, compute_results(), strict=True):
        assert_close(actual_array, expected_array)


@pytest.mark.parametrize("reflect", [False, True])
def test_one_graph_serves_every_size(reflect):
    stem, conv = Conv(3, 64, 1), Conv(64, 64, 3, reflect=reflect)

    def apply_layers(pixels):
        return conv(stem(normalize_images(pixels)))

    compiled = compile_for_any_size(apply_layers, [stem, conv], 2)
    for height, width in ((2, 3), (8, 13), (7, 4)):  # so few pixels that static shapes use the direct convolution
        pixels = np.random.default_rng(0).integers(0, 256, (2, height, width, 3), np.uint8)
        assert_close(compiled(pixels), np.asarray(apply_layers(pixels)))
