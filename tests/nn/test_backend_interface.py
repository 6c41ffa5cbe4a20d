import threading

import numpy as np
import pytest

from ganline.backend.interface import (
    RandomStream,
    compile_function,
    compute_gradient,
    framework,
    make_random_key,
    map_concurrently,
    map_in_batches,
    ops,
    split_across_cores,
)
from ganline.io.resampling import get_resize_matrix
from ganline.models.translation.layers import Conv, UpConv
from ganline.nn.block import FlatParameters
from ganline.nn.functional import blur_images, normalize_images, quantize_images, resize_images, upsample_images

pytestmark = pytest.mark.both_backends
X = np.random.default_rng(0).standard_normal((2, 6, 6, 3)).astype(np.float32)


def correlate_images(x, kernel, padding):
    """Reference implementation: an (h, w, in, out) kernel over zero-padded images."""
    x = np.pad(x, [(0, 0), padding, padding, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], axis=(1, 2))
    return np.einsum("nyxihw,hwio->nyxo", windows, kernel)


BLUR = np.outer([1, 3, 3, 1], [1, 3, 3, 1])[:, :, None, None] / 64 * np.eye(3)


@pytest.mark.parametrize(("padding", "stride"), [(1, 1), (2, 1), (1, 2)])
def test_blur(padding, stride):
    expected = correlate_images(X, BLUR, (padding, padding))[:, ::stride, ::stride]
    np.testing.assert_allclose(
        compile_function(lambda x: blur_images(x, padding, stride=stride))(X), expected, atol=1e-5
    )


def test_upsample():
    spaced = np.zeros((2, 12, 12, 3))
    spaced[:, ::2, ::2] = X
    np.testing.assert_allclose(
        compile_function(upsample_images)(X), correlate_images(spaced, 4 * BLUR, (2, 1)), atol=1e-5
    )


@pytest.mark.parametrize("size", [3, 4])
def test_strided_convolutions_pad_evenly(size):
    conv = Conv(3, 2, size, stride=2)
    expected = correlate_images(X, conv.kernel.numpy(), (1, 1))[:, ::2, ::2]
    np.testing.assert_allclose(compile_function(conv, [conv])(X), expected, atol=1e-5)


def test_repeating_up_convolution():
    up = UpConv(3, 2, 3, repeat=True)
    kernel = up.kernel.numpy()[::-1, ::-1].swapaxes(2, 3)
    expected = correlate_images(X.repeat(2, axis=1).repeat(2, axis=2), kernel, (1, 1))
    np.testing.assert_allclose(compile_function(up, [up])(X), expected, atol=1e-5)


def test_quantization_inverts_normalization():
    values = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(compile_function(lambda x: quantize_images(normalize_images(x)))(values), values)


def test_gradients_nest():
    def compute_cube_gradient(x):
        return compute_gradient(lambda y: (y**3, None), x)[0], None

    np.testing.assert_allclose(
        compile_function(lambda x: compute_gradient(compute_cube_gradient, x)[0])(X), 6 * X, rtol=1e-5
    )


def test_a_bound_vector_replaces_the_weights_without_modifying_them():
    conv = Conv(3, 2, 3, bias=True)
    parameters = FlatParameters(conv)
    before = parameters.get_vector()

    def apply_conv(vector, x):
        with parameters.bind_vector(vector):
            return conv(x)

    np.testing.assert_allclose(compile_function(apply_conv)(2 * before, X), 2 * np.asarray(conv(X)), atol=1e-5)
    np.testing.assert_array_equal(parameters.get_vector(), before)


def test_frozen_weights_are_read_once():
    conv = Conv(3, 2, 3)
    expected, function = np.asarray(conv(X)), compile_function(conv, [conv])
    conv.kernel.assign(2 * conv.kernel.numpy())
    np.testing.assert_allclose(function(X), expected, atol=1e-5)


@pytest.mark.parametrize(("count", "expected_sizes"), [(4, [2, 2]), (3, [3])])
def test_a_batch_is_split_across_cores_if_it_divides(monkeypatch, count, expected_sizes):
    monkeypatch.setattr(framework, "branch_count", 2)
    sizes, values = [], np.arange(count, dtype=np.float32)

    def multiply_values(first, second):
        sizes.append(first.shape[0])
        return first * second

    actual = compile_function(lambda x: split_across_cores(multiply_values, x, x + 1))(values)
    np.testing.assert_array_equal(actual, values * (values + 1))
    assert sizes == expected_sizes


def test_random_numbers_depend_on_the_key_and_the_call():
    @compile_function
    def sample_twice(key):
        random = RandomStream(key)
        return ops.stack([random.normal(4000), random.normal(4000)])

    first, repeated, other = (np.asarray(sample_twice(make_random_key(0, step))) for step in (1, 1, 2))
    np.testing.assert_array_equal(first, repeated)
    np.testing.assert_allclose(np.cov(np.concatenate([first, other])), np.eye(4), atol=0.08)


def test_the_last_batch_is_padded_and_trimmed():
    shapes = set()

    def double_values(x):
        shapes.add(x.shape)
        return 2 * x

    assert list(map_in_batches(double_values, 4, np.arange(10))) == list(range(0, 20, 2))
    assert shapes == {(4,)}


def test_calls_overlap_and_keep_their_order():
    barrier = threading.Barrier(2, timeout=60)

    def double_item(item):
        if item:  # the first runs alone
            barrier.wait()
        return 2 * item

    assert list(map_concurrently(double_item, range(5))) == [0, 2, 4, 6, 8]


def test_concurrent_calls_may_each_compile_with_their_own_weights():
    convs = [Conv(3, 2, 3) for _ in range(7)]
    results = map_concurrently(lambda conv: np.asarray(compile_function(conv, [conv])(X)), convs)
    for conv, result in zip(convs, results, strict=True):
        np.testing.assert_allclose(result, correlate_images(X, conv.kernel.numpy(), (1, 1)), atol=1e-5)


@pytest.mark.parametrize(("size", "channels"), [(4, 3), (9, 1)])
def test_resize(size, channels):
    x, matrix = X[..., :channels], get_resize_matrix(6, size)
    expected = np.einsum("ih,jw,nhwc->nijc", matrix, matrix, x)
    np.testing.assert_allclose(compile_function(lambda x: resize_images(x, size))(x), expected, atol=1e-5)
