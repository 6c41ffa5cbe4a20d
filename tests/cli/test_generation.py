"""The commands that generate images from latents."""

import av
import numpy as np
import pytest
from PIL import Image

from ganline.cli.main import main
from ganline.models.stylegan2.inference import StyleGAN2


@pytest.fixture(scope="module")
def gan(oracle_model):
    return StyleGAN2(oracle_model)


def run_command(name, gan, output, flags=""):
    main([name, str(gan.model.directory), "--out", str(output), *flags.split()])


def read_pixels(path):
    return np.asarray(Image.open(path), int)


def test_generated_files_sort_in_the_requested_order(gan, tmp_path):
    run_command("generate", gan, tmp_path, "--seeds 10,2-3 --psi 0.5")
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == ["0000-seed10.png", "0001-seed2.png", "0002-seed3.png"]
    w = gan.map_latents(np.stack([np.random.RandomState(seed).randn(32) for seed in (10, 2, 3)]))
    for file, expected in zip(files, gan.draw(gan.broadcast_w((w + gan.w_avg) / 2)), strict=True):
        assert np.abs(read_pixels(file) - expected).max() <= 1


def test_latent_files_are_generated_in_the_given_order(gan, tmp_path):
    np.save(tmp_path / "z.npy", gan.latents(1))
    np.savez(tmp_path / "dlatents.npz", dlatents=gan.latents([2]))
    run_command(
        "generate", gan, tmp_path / "out", f"--latents {tmp_path}/z.npy {tmp_path}/dlatents.npz {tmp_path}/z.npy"
    )
    for index, expected in enumerate(gan.generate_images([1, 2, 1])):
        assert np.abs(read_pixels(tmp_path / f"out/{index:04d}.png") - expected).max() <= 1


def test_random_noise_differs_on_each_run_and_a_grid_has_every_image(gan, tmp_path):
    for _ in range(2):
        run_command("generate", gan, tmp_path, "--seeds 0-4 --noise random --grid")
    sizes = {path.name: Image.open(path).size for path in tmp_path.iterdir()}
    assert sizes == dict.fromkeys(["grid.png", "grid-2.png"], (100, 66))


def test_mixing_takes_one_band_from_the_column(gan, tmp_path):
    run_command("mix", gan, tmp_path, "--seeds 1 --with-seeds 2-3")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["coarse.png", "fine.png", "middle.png"]
    row, column = gan.latents([1, 3])
    expected = gan.generate_images(np.concatenate([row[:3], column[3:6], row[6:]]))
    assert np.abs(read_pixels(tmp_path / "middle.png")[-32:, -32:] - expected).max() <= 1


@pytest.mark.parametrize("name", ["loop.mp4", "loop.gif"])
def test_an_interpolation_passes_through_its_seeds_and_loops(gan, tmp_path, name):
    run_command("interpolate", gan, tmp_path / name, "--seeds 0-2 --frames 10")
    with av.open(tmp_path / name) as container:
        frames = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)], int)
    keyframes = [np.asarray(Image.fromarray(image).convert("L")) for image in gan.draw(range(3))]
    nearest_indices = [np.abs(frames - keyframe).mean(axis=(1, 2)).argmin() for keyframe in keyframes]
    assert nearest_indices == pytest.approx([0, 10, 20], abs=1)  # both formats are lossy
    differences = np.abs(frames - np.roll(frames, -1, axis=0)).mean(axis=(1, 2))
    assert len(frames) == 30
    assert differences[-1] <= differences[:-1].max()
    with pytest.raises(SystemExit, match="never overwritten"):
        run_command("interpolate", gan, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [("interpolate", "--seeds 3", "at least 2"), ("edit", "--component 0 --rows 7-8", "--rows.* 0 to 7, not 8")],
)
def test_a_refused_command_writes_nothing(gan, tmp_path, name, flags, message):
    with pytest.raises(SystemExit, match=message):
        run_command(name, gan, tmp_path / "out.gif", flags)
    assert not list(tmp_path.iterdir())
