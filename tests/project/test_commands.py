"""The commands, on the pipeline's outputs."""

import json

import numpy as np
import pytest
from PIL import Image

from ganline import load_model
from ganline.cli.main import main


@pytest.fixture
def photos(tmp_path):
    """Two images with the same name."""
    for directory, colour in (("a", "red"), ("b", "navy")):
        (tmp_path / "in" / directory).mkdir(parents=True)
        Image.new("RGB", (50, 30), colour).save(tmp_path / "in" / directory / "photo.jpg")
    return tmp_path / "in"


def run_ganline(*arguments):
    main([str(argument) for argument in arguments])


def get_image_sizes(directory):
    return {path.name: Image.open(path).size for path in directory.glob("*.png")}


def test_cartoonize(project, photos, tmp_path):
    run_ganline("cartoonize", project / "models/cartoongan/film", photos, "--out", tmp_path / "out")
    assert get_image_sizes(tmp_path / "out") == {"photo.png": (50, 30), "photo-2.png": (50, 30)}


def test_express(project, photos, tmp_path):
    model, photo = project / "models/stargan/ms", photos / "a/photo.jpg"
    run_ganline("express", model, photo, "--out", tmp_path / "one", "--to", "happy")
    run_ganline("express", model, photo, "--out", tmp_path / "all")
    row = np.asarray(Image.open(tmp_path / "all/photo.png"))  # input, angry, happy, neutral, surprised
    np.testing.assert_array_equal(row[:, 36:52], Image.open(tmp_path / "one/photo.png"))
    with pytest.raises(SystemExit, match="Choose from: angry, happy, neutral, surprised"):
        run_ganline("express", model, photo, "--out", tmp_path / "none", "--to", "bored")


def test_a_projected_latent_generates_its_reconstruction(project, photos, tmp_path):
    model, out = project / "models/stylegan2/faces", tmp_path / "out"
    run_ganline("project", model, photos, "--out", out, "--encoder", project / "models/encoder/faces", "--steps", 2)
    assert np.load(out / "photo-2.npy").shape == (6, 8)
    run_ganline("generate", model, "--latents", out / "photo-2.npy", "--out", tmp_path / "again")
    difference = np.asarray(Image.open(tmp_path / "again/0000.png"), int) - Image.open(out / "photo-2.png")
    assert np.abs(difference).max() <= 1


def test_fid(project, photos, capsys):
    def compute_metrics(first, second):
        run_ganline("fid", first, second, "--network", "inception-torchvision")
        return json.loads(capsys.readouterr().out)

    assert compute_metrics(photos, photos)["fid"] == 0
    metrics = compute_metrics(photos, project / "data/pairs/faces")
    assert metrics["fid"] > 1
    assert (metrics["reference_samples"], metrics["samples"]) == (2, 16)
    with pytest.raises(SystemExit, match="at least two images"):
        compute_metrics(photos / "a", photos)


@pytest.mark.parametrize("file_format", ["savedmodel", "onnx"])
@pytest.mark.parametrize("model", ["stylegan2/faces", "cartoongan/film", "stargan/ms/best"])
def test_exports_match_keras(project, tmp_path, model, file_format):
    directory = project / "models" / model
    run_ganline("export", directory, tmp_path / "out", "--format", file_format)
    _, function, shapes = load_model(directory).get_export_signature("z")
    random, dynamic_sizes = np.random.default_rng(0), (3, 24, 36)
    inputs = {
        name: random.uniform(-0.9, 2, [side or dynamic_sizes[axis] for axis, side in enumerate(shape)]).astype(dtype)
        for name, (shape, dtype) in shapes.items()
    }
    if file_format == "onnx":
        import onnxruntime

        [actual] = onnxruntime.InferenceSession(tmp_path / "out").run(["pictures"], inputs)
    else:
        import tensorflow as tf

        actual = tf.saved_model.load(str(tmp_path / "out")).signatures["serving_default"](**inputs)["pictures"]
    np.testing.assert_allclose(actual, function(*inputs.values()), rtol=0, atol=1e-4)


def test_init_overwrites_nothing(project):
    with pytest.raises(SystemExit, match="never overwritten"):
        run_ganline("init", project)


def test_init_with_the_paper_preset(tmp_path):
    run_ganline("init", tmp_path, "--preset", "paper")
    assert "shinkai" in (tmp_path / "params.yaml").read_text(encoding="utf-8")
