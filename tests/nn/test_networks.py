"""Invariants of every network."""

import numpy as np
import pytest

from ganline.backend.interface import compile_function, keras
from ganline.models.cartoongan import networks as cartoongan
from ganline.models.stargan import networks as stargan
from ganline.models.stylegan2 import networks as stylegan2
from ganline.nn.block import assign_named_tensors, get_named_tensors, seed_weights

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.uniform(-1, 1, (4, 16, 16, 3)).astype(np.float32)
LATENTS = RANDOM.standard_normal((4, 6, 8)).astype(np.float32)
LABELS = np.array([0, 1, 1, 0], np.int32)
NETWORKS = [
    (stylegan2.Generator, {"widths": [8, 8, 4], "channels": 3, "z_dim": 8, "w_dim": 8, "mapping_layers": 2}, [LATENTS]),
    (stylegan2.Discriminator, {"widths": [8, 8, 4], "channels": 3}, [IMAGES]),
    (cartoongan.Generator, {"width": 4, "blocks": 1, "additive": False, "upsample": "transposed"}, [IMAGES]),
    (cartoongan.Discriminator, {"width": 4}, [IMAGES]),
    (
        stargan.Generator,
        {"channels": 3, "classes": 2, "width": 4, "blocks": 1, "separable": True, "additive": False},
        [IMAGES, LABELS],
    ),
    (
        stargan.Discriminator,
        {"size": 16, "channels": 3, "classes": 2, "width": 4, "pooled": False, "by_class": True},
        [IMAGES, LABELS],
    ),
]


def compute_output(network, inputs):
    return np.asarray(keras.tree.flatten(compile_function(network, [network])(*inputs))[0])


@pytest.mark.both_backends
@pytest.mark.parametrize(
    ("network_class", "arguments", "inputs"), NETWORKS, ids=[network_class.__module__ for network_class, *_ in NETWORKS]
)
def test_saving_loading_and_mixed_precision(network_class, arguments, inputs):
    seed_weights(0)
    network = network_class(**arguments)
    tensors, expected = get_named_tensors(network, "n"), compute_output(network, inputs)
    assert len(tensors) == len(network.weights)

    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(network))
    assert not np.array_equal(compute_output(copy, inputs), expected)
    assign_named_tensors(copy, "n", tensors, "the test")
    np.testing.assert_array_equal(compute_output(copy, inputs), expected)

    mixed = network_class(**arguments, dtype="mixed_bfloat16")
    assign_named_tensors(mixed, "n", tensors, "the test")
    approximate = compute_output(mixed, inputs)
    assert approximate.dtype == np.float32
    assert 0 < np.abs(approximate - expected).max() < 0.1 * np.abs(expected).max()
