import json

import numpy as np
import pytest
from PIL import Image

import ganline
from ganline.cli.main import main
from ganline.projection.results import compute_psnr
from tests.helpers import ROOT

PIXEL_LOSS_ONLY = {"lpips_weight": 0, "precision": "float32"}
PHOTO = min(path for path in (ROOT / "data/sample/photos").rglob("*.*") if path.suffix != ".csv")


@pytest.mark.both_backends
def test_tuning_gains_over_projection_and_keeps_the_latent_space(oracle_model, tmp_path):
    gan, steps = ganline.load_model(oracle_model), []
    result = ganline.project_images(gan, PHOTO, faces="none", **PIXEL_LOSS_ONLY)
    tuned = ganline.tune_generator(
        gan,
        result,
        tmp_path / "tuned",
        on_progress=lambda item: steps.append(item.step),
        progress_interval=200,
        **PIXEL_LOSS_ONLY,
    )
    assert compute_psnr(tuned.generate_images(result.latent), result.target) > result.metrics["psnr"] + 4
    assert steps == [0, 200, 350]
    np.testing.assert_array_equal(tuned.latents(7), gan.latents(7))
    np.testing.assert_array_equal(gan.generate_images(result.latent), result.image)
    with pytest.raises(ganline.UserError, match="exists"):
        ganline.tune_generator(gan, result, tmp_path / "tuned")
    with pytest.raises(ganline.UserError, match="tune_generator"):
        ganline.project_images(gan, PHOTO, tuning_steps=5)


def test_the_command_saves_a_model_that_edit_takes_and_never_overwrites_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.open(PHOTO).resize((16, 16)).save("me.png")
    command = [
        "project",
        str(ROOT / "tests/stored/1/stylegan2"),
        "me.png",
        "--out=out",
        "--steps=0",
        "--lpips-weight=0",
    ]
    main([*command, "--tuning-steps=20"])
    metrics = json.loads(capsys.readouterr().out)
    assert metrics["psnr_tuned"] > metrics["psnr"]
    main(["edit", "out/tuned/me", "--latents=out", "--component=0", "--amounts=0", "--out=edited"])
    np.testing.assert_array_equal(Image.open("edited/me.png"), Image.open("out/tuned/me.png"))

    for step_count in (20, 3):
        main([*command, f"--tuning-steps={step_count}"])
    assert sorted(path.name for path in (tmp_path / "out/tuned").iterdir()) == ["me", "me-2", "me-2.png", "me.png"]
