import cv2
import numpy as np
import pytest

from ganline.config.runtime import RuntimeConfig
from ganline.data.mapping import map_dataset
from ganline.data.smoothing.config import EdgesConfig
from ganline.data.smoothing.edges import smooth_dataset, smooth_edges
from ganline.io.dataset import Dataset
from ganline.io.images import decode_image
from tests.data.factories import crop_source, make_image, make_png, write_files


@pytest.mark.parametrize("channels", [1, 3])
def test_smoothing_matches_a_loop_over_pixels(channels):
    noise = np.random.default_rng(0).integers(0, 9, (48, 48, 3), np.uint8)
    pixels = np.ascontiguousarray((make_image(3, 48, 48, block=16) - noise)[..., :channels])
    edges = cv2.Canny(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if channels == 3 else pixels, 100, 200)
    weights = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])[..., None] / 256
    padded, near = np.pad(pixels, [(2, 2), (2, 2), (0, 0)], "reflect"), np.pad(edges, 2)
    expected = pixels.astype(float)
    for y, x in np.ndindex(48, 48):
        if near[y : y + 5, x : x + 5].any():
            expected[y, x] = (padded[y : y + 5, x : x + 5] * weights).sum((0, 1))
    assert 0.05 < (expected != pixels).mean() < 0.8
    assert np.abs(smooth_edges(pixels, EdgesConfig(dataset="x")) - expected).max() <= 0.5


def test_smoothed_dataset_differs_from_source_only_in_pixels(tmp_path):
    result = crop_source(
        write_files(tmp_path / "in", {f"{n % 2}/{n}.png": make_png(n) for n in range(9)}),
        layout="labelled",
        holdout=0.5,
    )
    settings = EdgesConfig(dataset=result.directory)
    edges = smooth_dataset(settings, RuntimeConfig(), tmp_path / "edges")
    for before, after in zip(result.rows, edges.read_rows(), strict=True):
        assert after._replace(image=before.image) == before != after
        assert np.array_equal(decode_image(after.image), smooth_edges(decode_image(before.image), settings))
    assert edges.card["made"]["faces"] is None


def test_map_dataset_applies_any_function_and_checks_its_result(tmp_path, make_dataset):
    source = Dataset(make_dataset(channels=1))
    result = map_dataset(np.invert, source, tmp_path / "a", RuntimeConfig(), {"inverted": True})
    assert np.array_equal(result.read().pixels, 255 - source.read().pixels)
    assert result.card["made"] == {"faces": None, "inverted": True}
    with pytest.raises(ValueError, match="expected a uint8 result"):
        map_dataset(np.sqrt, source, tmp_path / "b", RuntimeConfig(), {})
