"""The report of a toy model, which the report's code does not know."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from ganline.config.errors import UserError
from ganline.io.image_grid import make_image_grid, save_png
from ganline.metrics.definitions import MetricDefinition
from ganline.metrics.evaluation import ClassComparison, Comparison, Evaluation, save_evaluation
from ganline.metrics.figures import Figure
from ganline.models import registry
from ganline.report.curves import PLOT_HEIGHT, read_curves
from ganline.report.images import encode_inline_image, read_image_grid
from ganline.report.page import render_report
from ganline.training.config import ModelConfig

MARKUP = '<i id="injected">"a" & b</i>'


def make_images(*values):
    return [np.full((8, 8, 3), value, np.uint8) for value in values]


def make_evaluation(value, comparison_key="same inputs", best=None):
    return Evaluation(
        {"settings": {"name": MARKUP}, "licences": [MARKUP], "trained": {"kimg": value}},
        {"sharpness": value / 100, "undefined_metric": 7, "by_class": {MARKUP: {"sharpness": 0.125}}},
        {"grid": Figure(MARKUP, [make_images(1, 2), make_images(value)], ["Before", MARKUP], ["Left", MARKUP])},
        {"sharpness": MetricDefinition("Edge sharpness", "Higher is crisper.", ".0%")},
        Comparison(comparison_key, MARKUP, make_images(1, 2), make_images(value, value)),
        warnings=[MARKUP],
        best=best,
    )


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, section in (("toy", None), ("blur", "filters")):
        spec = registry.ModelSpec(kind, kind.title(), ModelConfig, "", "", "evaluator", (), section)
        monkeypatch.setitem(registry._SPECS, kind, spec)
    save_evaluation(make_evaluation(30, best=make_evaluation(40)), "toy", "first")
    save_evaluation(make_evaluation(60, "other inputs"), "toy", "second")
    save_evaluation(make_evaluation(50), "filters", "box")
    sections = ["datasets", "project", *(spec.section for spec in registry.list_model_specs())]
    return {name: {} for name in sections} | {"toy": {"first": {}, "second": {}}, "filters": {"box": {"kind": "blur"}}}


def test_a_registered_model_is_shown_with_its_own_metrics(params):
    page = render_report(params)
    assert "<h2>Toy</h2>" in page
    assert "<b>Edge sharpness:</b> Higher is crisper." in page
    assert ">undefined_metric</th>" in page
    assert '<th scope="row">first</th><td>30%</td><td>7</td>' in page
    assert '<th scope="row">first best/</th><td>40%</td>' in page
    assert page.index("Last weights, 30 kimg") < page.index("best/, 40 kimg")


def test_runs_with_one_comparison_key_share_a_table_and_a_figure(params):
    comparison = render_report(params).split("<h2>")[1]
    assert comparison.startswith("Comparisons")
    assert "first (Toy)</th><td>30%" in comparison
    assert "box (Blur)</th><td>50%" in comparison
    assert "second" not in comparison
    rows = comparison.split("</figure>")[0].split('<th scope="row">')[1:]
    for row, label, image in zip(rows, ("Input", "first (Toy)", "box (Blur)"), make_images(1, 30, 50), strict=True):
        assert row.startswith(label)
        assert encode_inline_image(image).url in row


def test_models_of_one_labelled_dataset_share_faces_and_a_per_class_table(params):
    classes = ["sad", "neutral", "happy"]
    for name, source, targets, value in (
        ("a", None, classes, 100),
        ("b", None, classes, 150),
        ("c", "neutral", ["happy"], 200),
    ):
        rows = [make_images(1, 2, 3), *(make_images(*value + 10 * classes.index(x) + np.arange(3)) for x in targets)]
        comparison = ClassComparison("digest", Figure("Faces", rows, ["Input", *targets], classes), source)
        by_class = {target: {"fid": value + index, "kid": 0.5} for index, target in enumerate(targets)}
        save_evaluation(Evaluation({}, {"by_class": by_class}, {}, class_comparison=comparison), "toy", name)
    section = render_report(params | {"toy": {name: {} for name in "abc"}, "filters": {}}).split("<h2>")[1]
    pair_figure, sad_figure, _, tables = section.split("</figure>")
    assert "From neutral to happy" in pair_figure and "From the other classes to sad" in sad_figure
    rows = pair_figure.split('<th scope="row">')[1:]
    for row, label, value in zip(rows, ("Input", "a (Toy)", "b (Toy)", "c (Toy)"), (2, 121, 171, 221), strict=True):
        assert row.startswith(label) and row.count("<img") == 1
        assert encode_inline_image(make_images(value)[0]).url in row
    assert "c (Toy)" not in sad_figure
    assert "b (Toy)</th><td>152.0</td><td>151.0</td><td>150.0</td>" in tables
    assert "c (Toy), from neutral</th><td>200.0</td><td>–</td><td>–</td>" in tables


def test_a_missing_evaluation_names_its_stage(params):
    with pytest.raises(UserError, match="dvc repro evaluate_toy@third"):
        render_report(params | {"toy": {"third": {}}})


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_zooms_images_and_shows_markup_as_text(params):
    Path("index.html").write_text(render_report(params), encoding="utf-8")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("console", errors.append)
        page.on("pageerror", errors.append)
        page.goto(Path("index.html").resolve().as_uri())
        assert page.locator("#injected").count() == 0
        assert page.locator("h3").first.inner_text() == MARKUP
        thumbnail, zoomed = page.get_by_alt_text("Before, Left").first, page.locator("dialog img")
        assert thumbnail.bounding_box()["width"] == 128
        thumbnail.click()
        assert zoomed.bounding_box()["width"] > 600
        page.keyboard.press("ArrowDown")
        assert zoomed.get_attribute("src") == encode_inline_image(make_images(30)[0]).url
        assert page.locator("dialog p").inner_text().startswith(MARKUP)
        zoomed.click()
        assert not zoomed.is_visible()
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert errors == []


def test_a_falling_curve_is_captioned_and_plotted_as_falling(tmp_path):
    (tmp_path / "history.csv").write_text("kimg,constant,path_length,score\n1,0,3.64,\n2,0,nan,\n4,0,0.783,1\n")
    constant, curve = read_curves(tmp_path / "history.csv")
    assert (curve.title, curve.caption) == ("path length penalty", "3.64 at first, 0.783 at 4 kimg")
    assert [label for _, label in curve.y_ticks] == ["0", "1", "2", "3", "4"]
    assert curve.points == f"60.0,{PLOT_HEIGHT * (1 - 3.64 / 4):.1f} 240.0,{PLOT_HEIGHT * (1 - 0.783 / 4):.1f}"
    assert constant.points == f"60.0,{PLOT_HEIGHT}.0 120.0,{PLOT_HEIGHT}.0 240.0,{PLOT_HEIGHT}.0"


def test_a_stored_grid_is_split_into_its_images(tmp_path):
    save_png(tmp_path / "grid.png", make_image_grid([make_images(1, 255, 3, 4), make_images(5)]))
    rows = read_image_grid(tmp_path / "grid.png")
    assert [[image.mean() for image in row] for row in rows] == [[1, 255, 3, 4], [5]]


@pytest.mark.parametrize("labels", [{"row_labels": ["a", "b"]}, {"column_labels": ["a"]}])
def test_a_figure_rejects_a_wrong_number_of_labels(labels):
    with pytest.raises(ValueError, match=next(iter(labels))):
        Figure("", [make_images(1, 2)], **labels)
