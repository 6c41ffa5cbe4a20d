import numpy as np
import pytest
from PIL import Image

from ganline.backend.interface import framework
from ganline.config.errors import UserError
from ganline.io.images import resize_image
from ganline.io.model_store import save_model
from ganline.metrics import features
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.translation.evaluation import compute_chroma_changed, evaluate_stylizer, measure_flicker_and_speed
from ganline.models.translation.filters import TemporalFilter, restore_size
from ganline.models.translation.inference import GeneratorStylizer, Stylizer
from ganline.models.translation.layers import Conv, Sequential, UpConv
from ganline.models.translation.tiling import get_bucket_side
from ganline.nn.block import get_named_tensors, seed_weights


class LocalGenerator(Sequential):
    """Zero-padded and strided, without normalisation. It records the shape of each trace."""

    receptive_field_radius, size_multiple = 5, 2

    def __init__(self, **kwargs):
        super().__init__([Conv(3, 8, 3, 2, std=0.2), UpConv(8, 8, 3, True), Conv(8, 3, 3, std=0.2)], **kwargs)
        self.record_shape = (shapes := []).append
        self.get_shapes = lambda: shapes

    def call(self, images):
        self.record_shape(tuple(images.shape))
        return 0.5 * images + super().call(images)


class LocalStylizer(GeneratorStylizer):
    kind, create_generator = "local", LocalGenerator

    def get_training_size(self):
        return 32


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    seed_weights(0)
    directory, tensors = (tmp_path_factory.mktemp("local") / "model", get_named_tensors(LocalGenerator(), "generator"))
    save_model(directory, "local", tensors, architecture={"generator": {}}, settings={}, data={}, licences=[])
    return directory


@pytest.fixture(scope="module")
def model(model_directory):
    return LocalStylizer(model_directory, precision="float32")


def make_photo(height, width, seed=0):
    return resize_image(np.random.default_rng(seed).integers(60, 200, (9, 9, 3), np.uint8), height, width)


def compute_difference(first, second):
    return np.abs(np.asarray(first, int) - second)


def test_bucket_sides_grow_geometrically():
    assert sorted({get_bucket_side(side) for side in range(1, 513)}) == [64, 96, 128, 192, 256, 384, 512]
    assert all(side <= get_bucket_side(side) < 1.5 * side for side in range(64, 2000))


@pytest.mark.both_backends
def test_sixty_sizes_in_one_bucket_compile_once(model_directory):
    model = LocalStylizer(model_directory)
    photos = [make_photo(1 + index, 64 - index) for index in range(60)]
    assert [x.shape for x in model.cartoonize_images(photos)] == [x.shape for x in photos]
    assert model.generator.get_shapes() == [(1, 80, 80, 3) if framework.xla else (1, None, None, 3)]


@pytest.mark.both_backends
@pytest.mark.parametrize("tile", [40, 1024])
def test_tiles_and_buckets_equal_the_generator_on_a_mirrored_image(model_directory, tile):
    model, photo = LocalStylizer(model_directory, tile, "float32"), make_photo(70, 102)
    mirrored = np.pad(photo, [(20, 20), (20, 20), (0, 0)], "symmetric")
    expected = model.tiled_generator.run_window(mirrored, {})[20:-20, 20:-20]
    assert compute_difference(model.cartoonize(photo, scale=1), expected).max() <= 1


def test_batching_keeps_order_and_pixels(model):
    photos = [make_photo(*((40, 40) if index != 9 else (30, 50)), seed=index) for index in range(12)]
    for photo, result in zip(photos, model.cartoonize(photos), strict=True):
        assert compute_difference(result, model.cartoonize(photo)).max() <= 1
    assert 8 in [shape[0] for shape in model.generator.get_shapes()]


def test_large_photo_is_stylized_at_the_working_scale(model):
    photo = make_photo(640, 600)
    result = model.cartoonize(photo)
    assert result.shape == photo.shape
    assert np.array_equal(result, model.cartoonize(photo, scale=64 / 600))
    expected = model.cartoonize(resize_image(photo, 68, 64))
    assert compute_difference(resize_image(result, 68, 64), expected).mean() < 2


def test_strength_interpolates_between_input_and_result(model):
    photo = make_photo(40, 40)
    zero, half, full = (model.cartoonize(photo, strength=strength) for strength in (0, 0.5, 1))
    assert np.array_equal(zero, photo) and compute_difference(full, photo).mean() > 5
    assert compute_difference(half, photo / 2 + full / 2).max() <= 0.5


@pytest.mark.parametrize("options", [{"strength": -1}, {"strength": float("nan")}, {"scale": 0}, {"scale": "x"}])
def test_invalid_option_is_named(model, options):
    with pytest.raises(UserError, match=next(iter(options))):
        model.cartoonize(make_photo(8, 8), **options)


def test_alpha_is_kept_for_arrays_pil_images_and_files(model, tmp_path):
    photo, alpha = make_photo(90, 90), make_photo(90, 90, seed=1)[..., :1]
    rgba, expected = np.dstack([photo, alpha]), np.dstack([model.cartoonize(photo), alpha])
    Image.fromarray(rgba).save(tmp_path / "photo.png")
    for value in (rgba, Image.fromarray(rgba), tmp_path / "photo.png"):
        assert np.array_equal(model.cartoonize(value), expected)


def test_restored_edge_is_sharper_than_lanczos_and_stays_in_position():
    image = np.broadcast_to(np.uint8([40] * 8 + [120] + [200] * 8)[:, None], (6, 17, 3))
    restored, plain = (resize(image, 48, 136)[24, :, 0] for resize in (restore_size, resize_image))
    edge_width, plain_width = (np.count_nonzero((row > 60) & (row < 180)) for row in (restored, plain))
    assert edge_width < 0.7 * plain_width
    assert np.count_nonzero(restored < 120) == 68


def test_restores_a_panorama_beyond_the_size_limit_of_opencv():
    image = make_photo(1, 9000).repeat(2, axis=0)
    assert compute_difference(restore_size(image, 8, 36000), resize_image(image, 8, 36000)).max() <= 2


def test_temporal_filter_steadies_static_regions_without_trailing_a_moving_object():
    rng, temporal_filter, backgrounds = np.random.default_rng(0), TemporalFilter(), []
    for index in range(12):
        frame = rng.normal(100, 2, (48, 64, 3)).round().astype(np.uint8)
        frame[:12, 4 * index : 4 * index + 12] += 20
        result = temporal_filter.filter_frame(frame, frame)
        assert compute_difference(result[:12], frame[:12]).max() < 12
        backgrounds.append((frame[24:], result[24:]))
    unfiltered, filtered = compute_difference(backgrounds[1:], backgrounds[:-1]).mean(axis=(0, 2, 3, 4))
    assert filtered < 0.4 * unfiltered


def test_frames_after_a_cut_equal_still_images(model):
    frames = [make_photo(40, 40), 255 - make_photo(40, 40) // 4]
    assert np.array_equal(list(model.cartoonize_frames(frames)), model.cartoonize(frames))


class InvertingStylizer(Stylizer):
    training_size = None

    def __init__(self, model):
        self.model = model.model

    def stylize_batch(self, images):
        return 255 - images


def test_chroma_change_ignores_luminance():
    photos = np.full((3, 4, 4, 3), 100, np.uint8)
    results = photos + np.uint8([[120, 120, 120], [0, 100, 0], [0, 120, 0]])[:, None, None]  # 0, 53 and 64 levels
    results[2, 0] = 100
    assert compute_chroma_changed(photos, results).tolist() == [0, 0, 0.75]


def test_flicker_is_zero_only_for_a_shift_equivariant_model(model):
    photos = np.stack([make_photo(32, 32)])
    assert measure_flicker_and_speed(InvertingStylizer(model), photos)["flicker"] == 0
    assert measure_flicker_and_speed(model, photos)["flicker"] > 0.1


def test_unchanged_photos_get_the_baseline_metrics_and_every_limit_shows_the_same_photos(
    model, make_dataset, monkeypatch
):
    """The feature network is replaced by its input's first pixels; tests/metrics covers the real ones."""
    monkeypatch.setattr(
        features, "_compile_network", lambda *_: lambda batch: batch[:, ::40, 0].reshape(len(batch), -1)
    )
    monkeypatch.setattr(features.FeatureExtractor, "_compute_classifier_metrics", lambda *_: {})
    monkeypatch.setattr(features, "get_cache_directory", lambda: photos.parent)
    photos, cartoons = make_dataset(count=48, channels=1), make_dataset(count=128, seed=1)
    config, inverting = EvaluateConfig(network="inception-torchvision"), InvertingStylizer(model)
    limited = evaluate_stylizer(inverting, photos, cartoons, config, max_images=9)
    inverting.stylize_batch = lambda images: images
    unchanged = evaluate_stylizer(inverting, photos, cartoons, config)

    metrics = unchanged.metrics
    assert (metrics["samples"], limited.metrics["samples"]) == (12, 9)
    assert (metrics["input_split"], metrics["reference_split"], metrics["reference_samples"]) == ("test", "test", 32)
    for name in ("kid", "fid", "dinov2_kid"):
        assert metrics[name] == pytest.approx(metrics[f"{name}_unchanged"], rel=1e-4)
        assert limited.metrics[name] > limited.metrics[f"{name}_unchanged"]
    for name in ("content_kept", "ssim"):
        assert metrics[name] == pytest.approx(1, abs=1e-3) and limited.metrics[name] < 0.5
    assert limited.comparison.key == unchanged.comparison.key
    assert np.array_equal(limited.comparison.inputs, unchanged.comparison.inputs)
    assert (limited.comparison.outputs == 255 - limited.comparison.inputs).all()
