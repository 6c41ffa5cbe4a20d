"""A batch size of 1, and an image smaller than the kernel, take separate code paths in a convolution."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from ganline.backend.interface import compile_function, compute_gradient, ops, to_numpy
from ganline.nn.functional import convolve, convolve_transposed

OPERATIONS = {
    "same": convolve,
    "strided": lambda x, kernel: convolve(x, kernel, 2),
    "unpadded": lambda x, kernel: convolve(x, kernel, 2, padded=False),
    "transposed": convolve_transposed,
    "transposed unpadded": lambda x, kernel: convolve_transposed(x, kernel, "valid"),
}


def compute_output_and_gradients(name, count, size, shape=(8, 12)):
    """Return the output and gradients for the first of `count` images."""
    random = np.random.default_rng(0)
    kernel = random.standard_normal((size, size, 8, 8), np.float32)
    images = random.standard_normal((count, *shape, 8), np.float32)

    def compute_loss(operands):
        y = OPERATIONS[name](*operands)[:1]
        return y * y, y

    (image_gradient, kernel_gradient), y = to_numpy(
        compile_function(lambda *operands: compute_gradient(compute_loss, [*operands]))(images, kernel)
    )
    return y, image_gradient[:1], kernel_gradient


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize("name", OPERATIONS)
def test_the_result_is_independent_of_the_batch_size(name, size):
    for single, batched in zip(*(compute_output_and_gradients(name, count, size) for count in (1, 2)), strict=True):
        np.testing.assert_allclose(single, batched, atol=1e-5 * np.abs(batched).max())


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (4, 2)])
def test_an_image_smaller_than_the_kernel_is_padded_symmetrically(size, stride):
    random = np.random.default_rng(0)
    x, kernel = (random.standard_normal(shape, np.float32) for shape in ((2, 2, 2, 8), (size, size, 8, 8)))
    np.testing.assert_allclose(convolve(x, kernel, stride), ops.conv(x, kernel, stride, "same"), atol=1e-5)


def run_edge_case_shapes():
    for name in OPERATIONS:
        compute_output_and_gradients(name, 1, 3)
    for name in ("same", "strided"):
        compute_output_and_gradients(name, 2, 3, (2, 2))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="asks oneDNN for its AVX2 kernels")
def test_no_shape_uses_the_reference_implementation():
    program = "from tests.nn.test_convolutions import run_edge_case_shapes; run_edge_case_shapes()"
    environment = os.environ | {"ONEDNN_VERBOSE": "1", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    log = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert ",convolution," in log
    assert ",convolution,ref" not in log
