"""Each panel, driven in Chromium. All tests share one server and one browser."""

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import zipfile
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import ganline
from ganline.cli.main import main
from ganline.explorer.server import start_server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TIMEOUT_MS = 120_000
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def server_url(project_directory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        contextlib.chdir(project_directory),
        mock.patch.dict(os.environ),
        start_server(ganline.list_models(), "127.0.0.1", port, None) as url,
    ):
        yield url


@pytest.fixture(scope="module")
def context(server_url):
    """Chromium resolves no host name, and each test asserts that the page asked for none."""
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as browser,
    ):
        context = browser.new_context(viewport={"width": 1280, "height": 1200}, reduced_motion="reduce")
        context.set_default_timeout(TIMEOUT_MS)
        context.requested_urls = []
        context.on("request", lambda request: context.requested_urls.append(request.url))
        yield context


def open_page(context, url):
    page = context.new_page()
    page.goto(url)
    expect(page.locator("#generate .command textarea")).to_have_value(re.compile("--seeds 0 --psi 0.7"))
    return page


@pytest.fixture(scope="module")
def page(context, server_url):
    return open_page(context, server_url)


@pytest.fixture(autouse=True)
def assert_requests_stay_on_loopback(context, server_url):
    yield
    origins = {urlsplit(url).netloc for url in context.requested_urls if not url.startswith(("data:", "blob:"))}
    assert origins <= {urlsplit(server_url).netloc}


def open_panel(page, title, name):
    page.get_by_role("tab", name=title).click()
    return page.locator(f"#{name}")


def download_file(page, link):
    """Save into the working directory, where the shown commands expect it."""
    with page.expect_download() as event:
        link.click()
    event.value.save_as(path := Path(event.value.suggested_filename))
    return path


def download_by_label(panel, label):
    return download_file(panel.page, panel.get_by_text(label, exact=True))


def wait_for_command(panel, pattern, name="command"):
    expect(field := panel.locator(f".{name} textarea")).to_have_value(re.compile(pattern))
    return field.input_value()


def run_command(command):
    """Run a shown command, and return its `--out`."""
    program, *arguments = shlex.split(command)
    assert program == "ganline"
    shutil.rmtree(output := Path(arguments[arguments.index("--out") + 1]), ignore_errors=True)
    main(arguments)
    return output


def assert_command_reproduces(command, image_path):
    [expected_path] = run_command(command).glob("*.png")
    np.testing.assert_array_equal(Image.open(image_path), Image.open(expected_path))


def set_slider(panel, label, value):
    panel.get_by_label(f"number input for {label}").fill(str(value))


def upload_file(panel, path):
    if panel.locator(".file-preview").first.is_visible():
        panel.get_by_label("Clear", exact=True).first.click()
    panel.locator("input[type=file]").first.set_input_files(path)
    expect(panel.locator(".file-preview").first).to_be_visible()


def expect_error(page, text):
    expect(toast := page.locator(".toast-body", has_text=text)).to_be_visible()
    toast.get_by_label("Close").first.click()


def save_photo(name, size=(48, 40)):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
    Image.fromarray(pixels).resize(size).save(name)
    return name


def decode_video(path):
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def test_a_seed_is_selected_edited_mixed_and_interpolated(page):
    panel = open_panel(page, "Generate", "generate")
    panel.locator(".seeds .gallery-item button").nth(3).click()
    command = wait_for_command(panel, "--seeds 3 --psi 0.7")
    assert_command_reproduces(command, download_by_label(panel, "Download image"))

    set_slider(panel, "Direction 1", 2)
    name = shlex.split(wait_for_command(panel, "--latents"))[4]
    panel.get_by_label("fine").click()
    command = wait_for_command(panel, f"--latents (?!{name})")
    latent = np.load(download_by_label(panel, "Download latent"))
    assert_command_reproduces(command, download_by_label(panel, "Download image"))
    gan = ganline.load_model("models/stylegan2/faces")
    mixed = gan.mix_latents(*gan.truncate(gan.latents([3, 1]), 0.7), "fine")
    np.testing.assert_allclose(latent, mixed + 2 * gan.compute_principal_direction(1), atol=1e-5)

    panel.get_by_text("Interpolation video").click()
    panel.get_by_role("button", name="Interpolate to").click()
    command = wait_for_command(panel, "interpolate", "video-command")
    video, _ = (download_file(page, link) for link in panel.locator(".file-preview a").all())
    frames = decode_video(video)
    video.unlink()
    np.testing.assert_array_equal(frames, decode_video(run_command(command)))


def test_two_tabs_keep_their_own_selections(page, context, server_url):
    panel = open_panel(page, "Generate", "generate")
    panel.locator(".seeds .gallery-item button").nth(5).click()
    wait_for_command(panel, "--seeds 5 ")
    with open_page(context, server_url):  # selects seed 0
        set_slider(panel, "Direction 0", 1)
        wait_for_command(panel, "--latents")
        set_slider(panel, "Direction 0", 0)
        wait_for_command(panel, "--seeds 5 ")


def test_a_photo_is_projected_tuned_and_edited_after_a_bad_upload(page):
    panel = open_panel(page, "Project", "project")
    Path("broken.png").write_text("not an image")
    upload_file(panel, "broken.png")
    panel.get_by_role("button", name="Start").click()
    expect_error(page, "broken.png")

    upload_file(panel, save_photo("my photo.png"))
    set_slider(panel, "Projection steps", 10)
    set_slider(panel, "Tuning steps", 10)
    panel.get_by_role("button", name="Start").click()
    output_directory = run_command(wait_for_command(panel, "--steps 10 --tuning-steps 10 ", "project-command"))
    command = wait_for_command(panel, "--latents")
    latent_path = download_by_label(panel, "Download latent")
    np.testing.assert_array_equal(np.load(latent_path), np.load(output_directory / "my photo.npy"))
    with zipfile.ZipFile(download_file(page, panel.locator(".archive a"))) as archive:
        weights_path = output_directory / "tuned/my photo/weights.safetensors"
        assert archive.read(str(weights_path)) == weights_path.read_bytes()

    set_slider(panel, "Direction 0", -1)
    command = wait_for_command(panel, f"--latents (?!{latent_path})")
    download_by_label(panel, "Download latent")
    assert_command_reproduces(command, download_by_label(panel, "Download image"))


def test_a_photo_and_a_video_are_stylized_after_an_oversized_upload(page):
    panel = open_panel(page, "Translate: style", "stylize")
    with Path("large.png").open("wb") as file:
        file.truncate(101 * 2**20)
    panel.locator("input[type=file]").first.set_input_files("large.png")
    expect_error(page, "100")
    set_slider(panel, "Strength", 0.5)
    upload_file(panel, save_photo("street.jpg"))
    command = wait_for_command(panel, "street.jpg --strength 0.5")
    assert_command_reproduces(command, download_by_label(panel, "Download result"))

    ganline.write_video("clip.mp4", [ganline.read_image("street.jpg")] * 3)
    upload_file(panel, "clip.mp4")
    command = wait_for_command(panel, "clip.mp4")
    expect(panel.locator("video")).to_have_count(2)
    [expected_path] = run_command(command).iterdir()
    np.testing.assert_array_equal(
        decode_video(download_by_label(panel, "Download result")), decode_video(expected_path)
    )


def test_an_expression_is_applied_after_a_photo_without_a_face(page):
    panel = open_panel(page, "Translate: expression", "express")
    panel.get_by_label("<b>it's").click()
    set_slider(panel, "Strength", 0.5)
    panel.get_by_label("Face detector").click()
    page.get_by_role("option", name="dlib").click()
    upload_file(panel, save_photo("wall.png"))
    expect_error(page, "No face was found")

    panel.get_by_label("Face detector").click()
    page.get_by_role("option", name="central square").click()
    command = wait_for_command(panel, "--strength 0.5 --faces none")
    assert "--to=<b>it's" in shlex.split(command)
    assert_command_reproduces(command, download_by_label(panel, "Download result"))


def test_runs_are_shown_and_their_snapshots_compared_and_exported(page):
    panel = open_panel(page, "Training", "training")
    expect(panel.locator("table.runs")).to_contain_text(re.compile(r"stargan\.<i>done\s*finished"))
    expect(panel.locator("table.runs")).to_contain_text(re.compile(r"stylegan2\.live\s*running\s*1 of 4 kimg"))
    expect(panel.locator(".preview img")).to_be_visible()
    expect(panel.locator(".curve canvas, .curve svg.marks")).to_be_visible()

    panel.get_by_label("step 20").check()
    panel.get_by_role("button", name="Export").click()
    model_directory = run_command(wait_for_command(panel, "--step 20"))
    with zipfile.ZipFile(download_file(page, panel.locator(".file-preview a"))) as archive:
        for name in ("card.json", "weights.safetensors"):
            assert archive.read(f"{model_directory}/{name}") == (model_directory / name).read_bytes()

    panel.get_by_label("step 10").check()
    panel.get_by_role("button", name="Compare").click()
    export_command, generate_command, *_ = wait_for_command(panel, "--step 10").splitlines()
    run_command(export_command)
    expect(cells := panel.locator(".comparison img")).to_have_count(16)
    Path("cell.png").write_bytes(page.request.get(cells.first.get_attribute("src")).body())
    np.testing.assert_array_equal(Image.open("cell.png"), Image.open(min(run_command(generate_command).iterdir())))

    [status_path] = Path(".checkpoints").glob("*/*/*/status.json")
    original = status_path.read_text()
    (edited_path := Path("status.json")).write_text(json.dumps(json.loads(original) | {"kimg": 2, "seconds_left": 90}))
    edited_path.replace(status_path)
    expect(panel.locator("table.runs")).to_contain_text(re.compile(r"2 of 4 kimg\s*0:01:30"))
    edited_path.write_text(original)
    edited_path.replace(status_path)

    panel.get_by_label("Run", exact=True).click()
    page.get_by_role("option", name="stargan.<i>done").click()
    expect(panel.get_by_label("step 10", exact=True)).to_have_count(0)
    expect(panel.get_by_role("button", name="Compare")).to_be_hidden()


def test_project_files_and_other_host_names_are_refused(page, server_url, project_directory):
    card_path = project_directory / "models/stylegan2/faces/card.json"
    assert page.request.get(f"{server_url}/gradio_api/file={card_path}").status == 403
    assert page.request.get(server_url, headers={"Host": "other.invalid"}).status == 400


def test_a_conditional_model_has_a_class_control(context, server_url):
    page = open_page(context, server_url)
    panel = page.locator("#generate")
    expect(panel.get_by_label("Class", exact=True)).to_have_count(0)
    for label, option in (("Model", "models/stylegan2/pets"), ("Class", "owl")):
        panel.get_by_label(label, exact=True).click()
        page.get_by_role("option", name=option).click()
    expect(panel.locator(".grid-command textarea")).to_have_value(re.compile("pets .* --class=owl"))
    panel.locator(".seeds img").nth(1).click()
    expect(panel.locator(".command textarea")).to_have_value(re.compile("--seeds 1 --psi 0.7 --class=owl"))
    expected = ganline.load_model("models/stylegan2/pets").select_class("owl").generate_images(1, psi=0.7)
    np.testing.assert_array_equal(Image.open(download_by_label(panel, "Download image")), expected)
    page.close()
