import numpy as np
import pytest

from ganline.backend.interface import to_numpy
from ganline.io.dataset import Dataset
from ganline.io.images import resize_image
from ganline.models.style_transfer.config import StyleTransferConfig
from ganline.models.style_transfer.inference import StyleTransfer
from ganline.models.style_transfer.networks import compute_statistics, compute_style_loss
from ganline.nn.functional import normalize_images
from tests.helpers import train_model

pytestmark = pytest.mark.both_backends


@pytest.fixture(scope="module")
def model(make_dataset, make_run_paths):
    datasets = {"source": make_dataset(), "target": make_dataset(count=8, seed=1)}
    config = StyleTransferConfig(vgg="vgg16", steps=12, batch=2, precision="float32", **datasets)
    train_model(config, run := make_run_paths())
    return StyleTransfer(run.model)


def test_model_stores_the_mean_gram_matrices_of_the_training_split(model):
    images = normalize_images(Dataset(model.config.target).read("train").pixels)
    first_layer = np.maximum(np.asarray(model.vgg(images)["conv1_1"]), 0) * 255
    expected = np.einsum("nhwi,nhwj->ij", first_layer, first_layer) / first_layer.size
    tensors = model.model.load_tensors()
    np.testing.assert_allclose(tensors["style.grams.conv1_1"], expected, rtol=1e-3, atol=1e-2)
    expected = to_numpy(compute_statistics(model.vgg, images)[1])["conv5_1"]
    np.testing.assert_allclose(tensors["style.grams.conv5_1"], expected, rtol=1e-3, atol=1e-2)


def test_optimization_reduces_the_style_loss(model):
    photo = resize_image(np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8), 17, 22)
    before, after = (
        float(compute_style_loss(compute_statistics(model.vgg, normalize_images(x[None]))[1], model.style))
        for x in (photo, model.cartoonize(photo))
    )
    assert after < 0.3 * before


def test_image_below_the_minimum_size_keeps_its_size(model):
    assert model.cartoonize(np.full((1, 3), 90, np.uint8)).shape == (1, 3, 3)
