import numpy as np
import onnxruntime
import pytest
from PIL import Image

from ganline.cli.main import main
from ganline.config.errors import UserError
from ganline.io.dataset import Dataset, Row, write_dataset
from ganline.io.images import encode_png, resize_image
from ganline.models.stargan.config import StarGANConfig
from ganline.models.stargan.inference import StarGAN
from ganline.models.stargan.prior import GaussianPrior
from tests.helpers import train_model

TINY = {"kimg": 1.6, "batch": 8, "width": 4, "prior_rank": 24, "score_samples": 8, "precision": "float32"}
SIZE, MOUTH = 24, np.s_[..., 15:18, 9:15, :]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Smooth random images. Those of the class `open` have a dark bar."""
    rng, rows = np.random.default_rng(0), []
    for index in range(80):
        pixels, label = resize_image(rng.integers(130, 220, (4, 4, 1), np.uint8), SIZE, SIZE).copy(), index % 2
        pixels[:6] //= 4  # hair, so that the bar does not decide the contrast
        pixels[MOUTH] //= 1 + 4 * label
        rows.append(Row(str(index), encode_png(pixels), ("closed", "open")[label], "train" if index < 72 else "test"))
    return write_dataset(
        tmp_path_factory.mktemp("mouths") / "set", rows, size=SIZE, channels=1, provenance={}
    ).directory


@pytest.fixture(scope="module")
def model(dataset, make_run_paths):
    run = make_run_paths()
    train_model(StarGANConfig(dataset=dataset, **TINY), run)
    return StarGAN(run.model)


@pytest.mark.both_backends
def test_the_class_changes_and_the_surroundings_keep_their_pixels(model, dataset):
    faces = Dataset(dataset).read("test").pixels
    closed, opened = (np.stack(list(model.express(faces, name))) for name in model.classes)
    assert closed[MOUTH].mean((1, 2, 3)).min() > 120
    assert opened[MOUTH].mean((1, 2, 3)).max() < 90
    for results in (closed, opened):
        np.testing.assert_array_equal(results[:, :8], faces[:, :8])


def test_a_result_depends_on_its_face_and_seed_alone(model, dataset):
    faces = Dataset(dataset).read("test").pixels
    results = np.stack(list(model.express(faces, "open"))).astype(int)
    assert np.abs(np.stack(list(model.express(faces[::-1], "open")))[::-1] - results).max() <= 1
    assert np.abs(np.stack(list(model.express(faces, "open", 1))) - results).max() > 5


def test_the_export_gives_the_result_of_seed_0(model, dataset, tmp_path):
    main(["export", str(model.model.directory), str(tmp_path / "model.onnx"), "--format", "onnx"])
    faces = Dataset(dataset).read("test").pixels
    inputs = {"faces": faces.astype(np.float32) / 127.5 - 1, "labels": np.ones(len(faces), np.int32)}
    [actual] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    np.testing.assert_allclose((actual * 127.5 + 127.5).clip(0, 255), list(model.express(faces, "open", 0)), atol=1)


def test_a_full_photo_keeps_its_size_colour_and_alpha(model, tmp_path, capsys):
    photo = np.tile(np.uint8([200, 170, 140, 255]), (96, 140, 1))
    photo[:24] //= 4
    photo[..., 3] = np.arange(140) + 100
    Image.fromarray(photo).save(tmp_path / "photo.png")
    arguments = [model.model.directory, tmp_path / "photo.png", "--out", tmp_path / "out", "--to", "open", "--full"]
    main(["express", *map(str, arguments)])
    result = np.asarray(Image.open(tmp_path / "out" / "photo.png"))
    assert "Wrote 1 " in capsys.readouterr().out
    np.testing.assert_array_equal(result[:30], photo[:30])
    np.testing.assert_array_equal(result[..., 3], photo[..., 3])
    darkening = photo[66, 70, :3].astype(int) - result[66, 70, :3]
    assert darkening.min() == darkening.max() > 10
    np.testing.assert_array_equal(model.express_photo(photo, "open"), result)
    np.testing.assert_allclose(model.express_photo(photo, "open", strength=0.5), photo / 2 + result / 2, atol=1)
    with pytest.raises(UserError, match="`photo` must be one image"):
        model.express_photo([photo, photo], "open")


def test_the_prior_is_the_wiener_filter_of_its_class():
    rng, pattern = np.random.default_rng(0), np.float32([[1, -1], [1, -1]])[..., None] / 2
    prior, mean = GaussianPrior(2, 1, 2, 4), np.float32([[3, 3], [0, 0]])[..., None]
    prior.fit_classes([rng.standard_normal((4000, 1, 1, 1), np.float32) * pattern + offset for offset in (mean, -mean)])
    estimate = prior((mean + 4 * pattern + 7)[None], np.float32([[1, 0, 0]]), np.float32([[1]]))
    np.testing.assert_allclose(estimate[0], mean + 2 * pattern, atol=0.06)


@pytest.mark.parametrize(
    ("settings", "recipe", "kimg"),
    [({}, "diffusion", 200), ({"cycle_weight": 10}, "long", 1000), ({"blocks": 2, "kimg": 5}, "short", 5)],
)
def test_a_gan_setting_selects_a_gan(settings, recipe, kimg):
    config = StarGANConfig(dataset="data/sets/faces", **settings).resolve()
    assert (config.recipe, config.kimg) == (recipe, kimg)


@pytest.mark.parametrize("settings", [{"recipe": "diffusion", "code_dim": 2}, {"recipe": "long", "guidance": 2}])
def test_a_setting_of_the_other_recipe_is_refused(settings):
    with pytest.raises(ValueError, match=f"{list(settings)[1]} has no effect"):
        StarGANConfig(dataset="data/sets/faces", **settings)


def test_new_guidance_needs_no_training(model, dataset, make_run_paths, caplog):
    caplog.set_level("INFO")
    run = make_run_paths(model.model.directory.parent / "checkpoints")
    train_model(StarGANConfig(dataset=dataset, guidance=2, **TINY), run)
    changed = StarGAN(run.model)
    assert "resuming from step 200 of 200" in caplog.text
    assert (changed.generator.guidance, changed.model.digest) == (2, model.model.digest)
