import numpy as np
import pytest
from PIL import Image

import ganline
from ganline import UserError
from ganline.cli.main import main

PIXEL_LOSS = {"lpips_weight": 0, "precision": "float32"}


def test_load_dataset(stored_directory):
    dataset = ganline.load_dataset(str(stored_directory / "set"), "train")
    np.testing.assert_array_equal(dataset.images, np.load(stored_directory / "expected.npz")["set"])
    assert [dataset.classes[label] for label in dataset.labels] == ["a", "b", "a", "b"]
    assert dataset.images.flags.writeable
    assert len(ganline.load_dataset(stored_directory / "set", limit=2).ids) == 2
    for arguments in ({"split": "val"}, {"limit": 0}):
        with pytest.raises(UserError, match=f"`{next(iter(arguments))}`"):
            ganline.load_dataset(stored_directory / "set", **arguments)


def test_projection_reports_progress_and_matches_the_command(gan, tmp_path):
    targets, reports = gan.generate_images([1, 2, 3], psi=0.7), []
    Image.fromarray(targets[2]).save(path := tmp_path / "last.png")
    results = ganline.project_images(
        gan,
        [targets[0], Image.fromarray(targets[1]), str(path)],
        on_progress=reports.append,
        **PIXEL_LOSS | {"steps": 12, "batch": 2},
    )
    assert [result.name for result in results] == ["0000", "0001", "last"]
    expected_reports = [(indices, step) for indices in ([0, 1], [2]) for step in (0, 10, 12)]
    assert [(report.indices, report.step) for report in reports] == expected_reports
    assert np.abs(reports[-1].images.astype(int) - results[2].image).max() <= 1
    for result, target in zip(results, targets, strict=True):
        np.testing.assert_array_equal(result.target, target)
        assert result.metrics["psnr"] > result.metrics["psnr_of_guess"]
        assert all(array.flags.writeable for array in (result.latent, result.image, result.target))
    flags = "--lpips-weight 0 --precision float32 --steps 12"
    main(["project", str(gan.model.directory), str(path), "--out", str(tmp_path / "out"), *flags.split()])
    np.testing.assert_allclose(results[2].latent, np.load(tmp_path / "out/last.npy"), atol=1e-2)


def test_a_mask_file_among_the_paths_is_not_projected(gan, tmp_path):
    Image.fromarray(gan.generate_images(1)).save(tmp_path / "me.png")
    Image.new("L", (32, 32), 255).save(tmp_path / "me.mask.png")
    results = ganline.project_images(gan, sorted(tmp_path.iterdir()), steps=0, **PIXEL_LOSS)
    assert [result.name for result in results] == ["me"]


def test_projection_of_one_image_starts_from_the_initial_latent(gan):
    image = gan.generate_images(5)
    result = ganline.project_images(gan.model.directory, image, initial_latents=5, steps=0, **PIXEL_LOSS)
    np.testing.assert_allclose(result.latent, gan.latents(5), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"images": np.zeros((32, 32, 3))}, "`images` has dtype"),
        ({"step": 1}, "Did you mean steps"),
        ({"faces": "yes"}, "`faces`"),
        ({"model": None}, "`model`"),
        ({"initial_latents": [1, 2]}, "`initial_latents`"),
        ({"initial_latents": 1, "encoder": "encoder"}, "not both"),
        ({"encoder": 1}, "`encoder`"),
        ({"progress_interval": 0}, "`progress_interval`"),
    ],
)
def test_projection_names_an_invalid_argument(gan, arguments, message):
    with pytest.raises(UserError, match=message):
        ganline.project_images(**{"model": gan, "images": np.zeros((32, 32, 3), np.uint8)} | arguments)


def test_images_in_memory_have_the_features_of_their_files(gan, tmp_path):
    images = gan.generate_images([1, 2])
    for index, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    metrics = ganline.compute_metrics(iter(images), str(tmp_path), network="inception-torchvision")
    assert (metrics["fid"], metrics["samples"], metrics["reference_samples"]) == (0, 2, 2)
