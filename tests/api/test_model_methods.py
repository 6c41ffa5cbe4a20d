from unittest import mock

import numpy as np
import pytest
from PIL import Image

import ganline
from ganline import UserError
from ganline.io.images import InvalidImageError


def assert_images_match(actual, expected):
    """Batches of different sizes may round a pixel differently."""
    assert (actual.shape, actual.dtype) == (expected.shape, np.uint8)
    assert np.abs(actual.astype(int) - expected).max() <= 1


def test_every_form_of_latents_generates_the_same_images(gan, tmp_path):
    latents = gan.latents([1, 2])
    expected = np.stack(list(gan.draw(latents)))
    np.save(tmp_path / "a.npy", latents[0])
    np.save(tmp_path / "b.npy", latents[1].astype(np.float64))
    batches = [[1, 2], range(1, 3), np.array([1, 2]), latents.astype(np.float64), list(latents), iter(latents)]
    for value in [*batches, list(latents[:, 0]), tmp_path, [str(tmp_path / "a.npy"), tmp_path / "b.npy"]]:
        assert_images_match(gan.generate_images(value), expected)
    for value in (1, np.int64(1), gan.latents(1), latents[0, 0], latents[0].tolist(), str(tmp_path / "a.npy")):
        assert_images_match(gan.generate_images(value), expected[0])


def test_results_are_writable_and_share_no_memory(gan, stargan, tmp_path):
    np.save(tmp_path / "w.npy", np.ones(32))
    latents, faces = gan.latents([1, 2]), stargan.crop_faces(gan.generate_images([1, 2]))
    direction = gan.compute_principal_direction(0)
    results = [
        *(latents, direction, faces, gan.read_latents(str(tmp_path / "w.npy"))),
        *(next(gan.draw(latents)), gan.generate_images(1), gan.mix_latents(1, 2, "fine")),
        *(gan.interpolate_latents(latents, 2), gan.edit_latents(1, direction), gan.compute_mean_difference(1, 2)),
        *(stargan.express(faces[0], "a"), next(stargan.express(faces, "a"))),
    ]
    assert all(result.flags.writeable and result.flags.c_contiguous for result in results)
    latents[0, 0], direction[:] = 0, 0
    assert latents[0, 1].any() and gan.compute_principal_direction(0).any()


@pytest.mark.parametrize("layers", ["middle", slice(3, 6), [3, 4, 5], np.arange(3, 6)])
def test_mixing_takes_the_selected_layers(gan, layers):
    base, *styles = gan.latents([1, 2, 3])
    expected = [np.concatenate([base[:3], style[3:6], base[6:]]) for style in styles]
    np.testing.assert_array_equal(gan.mix_latents(base, styles, layers), expected)
    np.testing.assert_array_equal(gan.mix_latents(base, styles[0], layers), expected[0])


def test_interpolation_passes_through_the_keyframes(gan):
    keyframes = gan.latents([1, 2, 3])
    latents = gan.interpolate_latents(keyframes, frame_count=4)
    assert latents.shape == (12, 8, 32)
    np.testing.assert_allclose(latents[::4], keyframes, atol=1e-6)


def test_amounts_pair_with_one_latent_or_a_batch(gan):
    latents, direction = gan.latents([1, 2]), np.ones(32)
    np.testing.assert_allclose(gan.edit_latents(latents[0], direction, 2), latents[0] + 2)
    np.testing.assert_allclose(gan.edit_latents(latents[0], direction, np.array([1, 2]))[1], latents[0] + 2)
    offsets = gan.edit_latents(latents, direction, [1, -1], layers=0) - latents
    np.testing.assert_allclose(offsets[:, 0, 0], [1, -1], atol=1e-6)
    assert not offsets[:, 1:].any()


@pytest.mark.parametrize(
    ("method", "arguments", "parameter"),
    [
        ("latents", [-1], "seeds"),
        ("latents", [[]], "seeds"),
        ("draw", [np.ones((3, 32))], "latents"),
        ("draw", [np.full((1, 8, 32), np.nan)], "latents"),
        ("draw", [1, float("nan")], "psi"),
        ("draw", [1, 1, -1], "noise_seed"),
        ("generate_images", [[0, -1]], "latents"),
        ("generate_images", [None], "latents"),
        ("mix_latents", [[1, 2], [1, 2, 3], "fine"], "styles"),
        ("mix_latents", [1, 2, "rough"], "layers"),
        ("mix_latents", [1, 2, [8]], "layers"),
        ("mix_latents", [1, 2, slice(8, 18)], "layers"),
        ("interpolate_latents", [1], "keyframes"),
        ("interpolate_latents", [[1, 2], 0], "frame_count"),
        ("edit_latents", [1, 0], "direction"),
        ("edit_latents", [1, np.ones((2, 8, 32))], "direction"),
        ("edit_latents", [[1, 2], np.ones(32), [1, 2, 3]], "amount"),
        ("edit_latents", [1, np.ones(32), np.inf], "amount"),
        ("compute_principal_direction", [32], "component"),
    ],
)
def test_an_invalid_argument_names_its_parameter(gan, method, arguments, parameter):
    with pytest.raises(UserError, match=f"`{parameter}`"):
        getattr(gan, method)(*arguments)


@pytest.mark.parametrize("keys", [["w", "z"], ["dlatents"], ["dlatents", "labels"], ["arr_0"], ["latent"]])
def test_npz_files_of_other_tools(gan, tmp_path, keys):
    expected = gan.latents([1])
    np.savez_compressed(tmp_path / "w.npz", **dict.fromkeys(keys, np.zeros(3)) | {keys[0]: expected})
    np.testing.assert_array_equal(gan.read_latents(tmp_path / "w.npz"), expected)


def test_unusable_latent_files_are_named(gan, tmp_path):
    np.savez(tmp_path / "two.npz", a=np.ones(32), b=np.ones(32))
    np.savez(tmp_path / "empty.npz")
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(tmp_path / "text.npy", np.array(["a"] * 32))
    (tmp_path / "truncated.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:100])
    (tmp_path / "directory").mkdir()
    for path in [*tmp_path.iterdir(), tmp_path / "absent.npy"]:
        with pytest.raises(UserError, match=path.name):
            gan.read_latents(path)


def test_express_crops_every_form_of_an_image(stargan, tmp_path):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8))
    photo.save(path := tmp_path / "photo.png")
    [expected] = stargan.express(stargan.crop_faces([photo]), "b")
    assert expected.shape == (stargan.size, stargan.size, stargan.channels)
    for value in (photo, np.asarray(photo), path, str(path)):
        assert_images_match(stargan.express(value, "b"), expected)
    assert_images_match(next(stargan.express(tmp_path, "b")), expected)
    assert next(stargan.express(np.zeros((1, 24, 20, 1), np.uint8), "b")).shape == (24, 20, stargan.channels)


def test_express_refuses_ambiguous_arguments(stargan):
    faces = np.zeros((1, stargan.size, stargan.size, 3), np.uint8)
    for value in (faces / 255, faces[0] / 255, np.moveaxis(faces, -1, 1), faces[:0]):
        with pytest.raises(UserError, match="`faces`"):
            stargan.express(value, "a")
    with pytest.raises(UserError, match="`seed`"):
        stargan.express(faces, "a", seed=-1)


def test_an_image_without_a_face_is_named_by_its_index(stargan):
    detector = mock.Mock(
        side_effect=[lambda pixels: pixels[: stargan.size, : stargan.size], InvalidImageError("no face found")]
    )
    with (
        mock.patch("ganline.faces.targets.InputCropper._find_dlib_crop", detector),
        pytest.raises(UserError, match="`images`, index 1: no face"),
    ):
        stargan.crop_faces(np.zeros((2, 40, 40, 3), np.uint8), "dlib")


def test_loading_a_model_of_each_kind(stored_directory):
    for model_class in (ganline.StyleGAN2, ganline.CartoonGAN, ganline.StarGAN):
        assert type(ganline.load_model(stored_directory / model_class.__name__.lower())) is model_class
    for value in (stored_directory / "set", "absent", None):
        with pytest.raises(UserError):
            ganline.load_model(value)
