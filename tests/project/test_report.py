import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.project.dvc_helpers import dvc, edit_params


def test_the_report_shows_every_model_and_embeds_its_images(project):
    page = (project / "results/report/index.html").read_text()
    for section, name in (("stylegan2", "faces"), ("cartoongan", "film"), ("stargan", "ms")):
        metrics = json.loads((project / f"results/metrics/{section}/{name}.json").read_text())
        assert f">{name}</th><td>{metrics['kid']:.3g} ± " in page
    assert "Not comparable with published values" in page
    assert page.count('src="data:image/png') == page.count("src=") > 100


def test_removed_runs_are_omitted_from_the_report(copy):
    edit_params(copy, {"stylegan2": {}, "pairs": {}, "encoder": {}, "project": {}})
    dvc(copy, "repro", "--single-item", "report")
    page = (copy / "results/report/index.html").read_text()
    assert "StyleGAN2" not in page
    assert "StarGAN" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_every_image_at_any_width(project):
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("console", errors.append)
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request.url.startswith("http") and errors.append(request.url))
        page.goto((project / "results/report/index.html").as_uri())
        assert page.evaluate("[...document.images].every(image => [16, 32].includes(image.naturalWidth))")
        for width in (1400, 800, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert errors == []
