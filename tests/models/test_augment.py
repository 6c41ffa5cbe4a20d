import numpy as np
import pytest
from scipy import ndimage

from ganline.backend.interface import RandomStream, compile_function, compute_gradient, make_random_key, ops
from ganline.models.stylegan2.augment import MAX_STRENGTH, adapt_strength, augment_images, warp_images

pytestmark = pytest.mark.both_backends
RANDOM = np.random.default_rng(0)
KEY = make_random_key(0)
apply_augmentation = compile_function(lambda images, strength, key: augment_images(images, strength, RandomStream(key)))


@pytest.mark.parametrize("channels", [1, 3])
def test_strength_zero_changes_nothing(channels):
    images = RANDOM.standard_normal((4, 8, 8, channels), np.float32)
    np.testing.assert_allclose(apply_augmentation(images, np.float32(0), KEY), images, atol=1e-5)


def test_the_warp_is_bilinear_with_mirrored_borders():
    image, (x, y) = (RANDOM.standard_normal((8, 8), np.float32), RANDOM.uniform(-20, 30, (2, 64)).astype(np.float32))
    expected = ndimage.map_coordinates(image, [y, x], order=1, mode="mirror")
    np.testing.assert_allclose(
        np.ravel(compile_function(warp_images)(image[None, :, :, None], x[None], y[None])), expected, atol=1e-4
    )


def test_each_transform_is_applied_independently_with_the_given_probability():
    images = np.tile(RANDOM.standard_normal((1, 32, 32, 3), np.float32), (2000, 1, 1, 1))
    unchanged = np.abs(np.asarray(apply_augmentation(images, np.float32(0.1), KEY)) - images).max(axis=(1, 2, 3)) < 1e-3
    # Eight continuous transforms; two flips, a quarter turn and a pixel shift, which may sample the identity.
    assert unchanged.mean() == pytest.approx(0.9**8 * 0.95**2 * 0.925 * (0.9 + 0.1 / 64), abs=0.03)


def test_grey_stays_grey_at_full_strength():
    grey = np.tile(RANDOM.standard_normal((16, 8, 8, 1), np.float32), 3)
    assert np.ptp(np.asarray(apply_augmentation(grey, np.float32(1), KEY)), axis=3).max() < 1e-4


def test_it_can_be_differentiated_twice():
    """R1 of the logit Σ(scale · augmented)² grows as scale⁴, so its gradient at 1 is 4 times its value."""

    def compute_penalty_gradient(images, key):
        def compute_penalty(scale):
            gradients, _ = compute_gradient(
                lambda x: (ops.square(scale * augment_images(x, 0.7, RandomStream(key))), None), images
            )
            return ops.sum(ops.square(gradients)), ops.sum(ops.square(gradients))

        return compute_gradient(compute_penalty, ops.ones(()))

    gradient, value = compile_function(compute_penalty_gradient)(RANDOM.standard_normal((4, 8, 8, 3), np.float32), KEY)
    assert float(gradient) == pytest.approx(4 * float(value), rel=1e-4)


def test_the_strength_follows_the_discriminators_confidence_within_bounds():
    strengths, confidences = np.float32([0.3, 0.3, 0, 0.79]), np.float32([0.9, 0.2, 0.2, 1])
    np.testing.assert_allclose(adapt_strength(strengths, confidences, 0.1), [0.4, 0.2, 0, MAX_STRENGTH], rtol=1e-6)
