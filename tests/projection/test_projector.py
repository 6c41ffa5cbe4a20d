import json

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from ganline.backend.interface import resolve_precision
from ganline.cli.main import main
from ganline.config.errors import UserError
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.nn.functional import normalize_images
from ganline.nn.pretrained.vgg import LPIPS_LAST_LAYER, VGG, compute_lpips
from ganline.nn.pretrained.weights import Weights
from ganline.projection.config import ProjectionConfig
from ganline.projection.initialization import LatentInitializer
from ganline.projection.projector import Projector
from ganline.projection.results import ResultRenderer, compute_psnr
from ganline.projection.run import compute_cache_key, project_targets
from ganline.projection.targets import Target, load_targets
from tests.helpers import ROOT

PIXEL_LOSS_ONLY = {"lpips_weight": 0, "precision": "float32"}


@pytest.fixture(scope="module")
def gan(oracle_model):
    return StyleGAN2(oracle_model)


@pytest.fixture(scope="module")
def images(gan):
    return np.stack(list(gan.draw(gan.latents([1, 2, 3]), psi=0.7)))


def generate_image(gan, latent):
    return next(gan.draw(latent[None]))


@pytest.mark.both_backends
@pytest.mark.parametrize("space", ["w", "w+"])
def test_a_generated_image_is_recovered_independently_of_its_batch(gan, images, space):
    projector = Projector(gan, ProjectionConfig(space=space, jitter=0.01, clipping=4, **PIXEL_LOSS_ONLY))
    results = projector.project(images[:2])
    for result, image in zip(results, images, strict=False):
        assert (
            compute_psnr(generate_image(gan, result.latent), image)
            > compute_psnr(generate_image(gan, result.trajectory[0]), image) + 8
        )
    assert (results[0].latent == results[0].latent[0]).all() == (space == "w")
    np.testing.assert_array_equal(projector.project(images[[0, 2]])[0].latent, results[0].latent)
    # A compiler may round each batch index differently, and the steps amplify that.
    np.testing.assert_allclose(projector.project(images[[2, 0]])[1].latent, results[0].latent, atol=0.02)


@pytest.mark.parametrize(
    ("settings", "metric", "sign"),
    [
        ({"pixel_weight": 0, "vgg_weight": 0.1}, "lpips", -1),
        ({"pixel_weight": 0, "ms_ssim_weight": 1, "learning_rate": 0.03, "lpips_weight": 0}, "ms_ssim", 1),
        ({"method": "nvidia"}, "lpips", -1),
    ],
)
def test_each_term_improves_its_own_metric(gan, images, tmp_path, settings, metric, sign):
    targets, settings = [Target("a", images[0])], ProjectionConfig(steps=25, **settings)
    means = project_targets(gan, LatentInitializer(None, gan), targets, settings, tmp_path / "out", tmp_path / "cache")
    assert sign * (means[metric] / means[f"{metric}_of_guess"] - 1) > 0.2
    assert means["optimisation_precision"] == resolve_precision("auto")
    assert (tmp_path / "out/a.noise.npy").exists() == (settings.method == "nvidia")


def test_masked_pixels_do_not_affect_the_latent(gan, images, tmp_path):
    corrupted, mask = images[0].copy(), np.zeros((32, 32), np.uint8)
    corrupted[:, 16:], mask[:, :16] = 255, 255
    for name, pixels in {"a": images[0], "b": corrupted, "a.mask": mask, "b.mask": mask}.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    targets = load_targets([tmp_path], gan, "none", "none")
    assert [target.stem for target in targets] == ["a", "b"]
    projector = Projector(gan, ProjectionConfig(steps=10, **PIXEL_LOSS_ONLY))
    a, b = projector.project(np.stack([t.pixels for t in targets]), masks=np.stack([t.mask for t in targets]))
    np.testing.assert_allclose(a.latent, b.latent, atol=1e-5)
    assert np.abs(a.latent - a.trajectory[0]).max() > 0.01


def test_an_interrupted_run_resumes_after_its_finished_images(gan, images, tmp_path, monkeypatch):
    targets, calls, project = ([Target(*pair) for pair in zip("abc", images, strict=True)], [], Projector.project)

    def interrupt_second_call(projector, batch, *rest):
        calls.append(batch[0].tobytes())
        if len(calls) == 2:
            raise KeyboardInterrupt
        return project(projector, batch, *rest)

    monkeypatch.setattr(Projector, "project", interrupt_second_call)
    settings = ProjectionConfig(steps=3, batch=1, video=True, **PIXEL_LOSS_ONLY)
    arguments = gan, LatentInitializer(None, gan), targets, settings, tmp_path / "out", tmp_path / "cache"
    with pytest.raises(KeyboardInterrupt):
        project_targets(*arguments)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.mp4", "a.npy", "a.png"]
    project_targets(*arguments)
    assert calls == [images[index].tobytes() for index in (0, 1, 1, 2)]
    assert list(json.loads((tmp_path / "out/summary/scores.json").read_text())) == ["a", "b", "c"]


def test_earlier_results_are_the_initial_latents(gan, images, tmp_path):
    np.save(tmp_path / "a.npy", gan.truncate(gan.latents([1]), 0.7)[0])
    targets, settings = [Target("a", images[0])], ProjectionConfig(steps=0, **PIXEL_LOSS_ONLY)
    means = project_targets(
        gan, LatentInitializer(tmp_path, gan), targets, settings, tmp_path / "out", tmp_path / "cache"
    )
    assert means["psnr"] > 55


def test_the_cache_key_covers_the_content_of_weights_and_not_their_name(gan, tmp_path):
    def compute_key(name, value):
        safetensors.numpy.save_file({"bias": np.float32([value])}, tmp_path / name)
        return compute_cache_key(gan, LatentInitializer(None, gan), ProjectionConfig(weights=tmp_path / name))

    assert compute_key("a", 0) == compute_key("b", 0) != compute_key("b", 1)


def test_the_cache_key_covers_the_resolved_precision(gan):
    keys = {
        precision: compute_cache_key(
            gan, LatentInitializer(None, gan), ProjectionConfig(lpips_weight=0, precision=precision)
        )
        for precision in ("auto", "float32", "bfloat16")
    }
    assert keys["float32"] != keys["bfloat16"]
    assert keys["auto"] == keys[resolve_precision("auto")]


def test_lpips_is_reported_in_float32_after_a_bfloat16_optimisation(gan, images):
    metrics = ResultRenderer(Projector(gan, ProjectionConfig(precision="bfloat16"))).compute_metrics(images)
    expected = compute_lpips(VGG(Weights("vgg16"), LPIPS_LAST_LAYER), normalize_images(images), 1)
    np.testing.assert_allclose([metrics["lpips_of_guess"], metrics["lpips"]], expected, rtol=1e-5)


def test_import_records_the_faces_flag(tmp_path):
    main(["import", str(ROOT / "tests/oracle/rgb32.pkl"), str(tmp_path / "model"), "--faces", "dlib"])
    assert StyleGAN2(tmp_path / "model").model.faces == "dlib"


def test_principal_directions_are_orthogonal_and_one_standard_deviation_long(gan):
    first, second = (gan.compute_principal_direction(index)[0] for index in (0, 1))
    assert abs(first @ second) < 1e-4 * (first @ first)
    coordinates = gan.sample_w(3000) @ first / np.linalg.norm(first)
    assert coordinates.std() == pytest.approx(np.linalg.norm(first), rel=0.05)
    assert np.linalg.norm(first) > np.linalg.norm(second)


def test_a_direction_from_examples_in_either_tools_format(gan, tmp_path):
    w = gan.latents([1, 2, 3])
    for directory in ("from", "to"):
        (tmp_path / directory).mkdir()
    np.save(tmp_path / "from/two.npy", w[:2])
    np.savez(tmp_path / "to/projected_w.npz", w=w[2:])
    np.testing.assert_allclose(
        gan.compute_mean_difference(tmp_path / "from", tmp_path / "to"), w[2] - w[:2].mean(axis=0)
    )
    with pytest.raises(UserError, match="from 0 to 7, not 8"):
        gan.edit_latents(w[0], w[1], [1], [8])


def test_edit_moves_only_the_selected_layers(gan, tmp_path):
    np.save(tmp_path / "me.npy", latent := gan.latents([1])[0])
    flags = f"--out {tmp_path}/out --latents {tmp_path}/me.npy --component 0 --rows 0-1 --amounts -1 0 2"
    main(["edit", str(gan.model.directory), *flags.split()])
    offsets = np.load(tmp_path / "out/me.npy") - latent
    np.testing.assert_allclose(
        offsets[:, :2], np.multiply.outer([-1, 0, 2], gan.compute_principal_direction(0)[:2]), atol=1e-5
    )
    assert not offsets[:, 2:].any()
