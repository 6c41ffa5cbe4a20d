"""The Translate panels: a style for a photo or a video, and an expression for a face."""

from pathlib import Path
from typing import Any

import gradio as gr

import ganline
from ganline.explorer.widgets import (
    IMAGE_TYPES,
    create_command_view,
    create_faces_selector,
    create_image_view,
    create_model_selector,
    create_upload,
    format_command,
    report_user_errors,
    require_upload,
)
from ganline.explorer.workspace import Workspace


def _create_image_pair() -> list[gr.Image]:
    return [create_image_view(label, label.lower(), 420, min_width=150) for label in ("Before", "After")]


def build_stylize_panel(page: gr.Blocks, workspace: Workspace, model_names: list[str]) -> None:
    def stylize_upload(name: str, upload: str | None, strength: float, keep_colours: bool) -> Any:
        if not upload:
            return gr.skip()
        path, directory = Path(upload), workspace.create_directory()
        with report_user_errors(upload):
            with workspace.lock_backend():
                options: dict[str, Any] = {"strength": strength, "keep_colours": keep_colours}
                ganline.stylize_files(workspace.load_model(name), path, directory, workspace.yield_backend, **options)
            result = str(min(directory.iterdir()))
            is_video = not result.endswith(".png")
            pair = [upload if is_video else workspace.save_image(ganline.read_image(path)), result]
        flags = ["--strength", strength, *["--keep-colours"] * keep_colours, "--out", "translated"]
        return (
            gr.update(visible=not is_video),
            gr.update(visible=is_video),
            *([None, None, *pair] if is_video else [*pair, None, None]),
            result,
            format_command("cartoonize", Path(name), Path(path.name), *flags),
        )

    with gr.Row():
        upload = create_upload("Photo or short video", [*IMAGE_TYPES, "video", ".mkv"])
        with gr.Column(min_width=300):
            model_name = create_model_selector(model_names)
            strength = gr.Slider(0, 2, 1, step=0.05, label="Strength")
            keep_colours = gr.Checkbox(label="Keep colours")
    with gr.Row() as image_row:
        images = _create_image_pair()
    with gr.Row(visible=False) as video_row:
        videos = [
            gr.Video(
                label=label,
                interactive=False,
                autoplay=True,
                loop=True,
                height=420,
                min_width=150,
                elem_classes="view",
            )
            for label in ("Before", "After")
        ]
    download, command = gr.DownloadButton("Download result", size="md"), create_command_view()
    gr.on(
        [upload.upload, model_name.change, strength.change, keep_colours.change],
        stylize_upload,
        [model_name, upload, strength, keep_colours],
        [image_row, video_row, *images, *videos, download, command],
        trigger_mode="always_last",
        show_progress="minimal",
        show_progress_on=[images[1], videos[1]],
        concurrency_limit=4,
    )


def build_express_panel(page: gr.Blocks, workspace: Workspace, model_names: list[str]) -> None:
    def list_classes(name: str) -> Any:
        with report_user_errors():
            classes = workspace.load_model(name).classes
        return gr.update(choices=classes, value=classes[0])

    def express_upload(name: str, upload: str | None, class_name: str, strength: float, faces: str, full: bool) -> Any:
        if not upload:
            return gr.skip()
        with report_user_errors(upload), workspace.lock_backend():
            photo = ganline.read_image(path := require_upload(upload))  # refuses an archive
            model = workspace.load_model(name)
            if full:
                face, changed = photo, model.express_photo(path, class_name, strength=strength, faces=faces)
            else:
                face = model.crop_faces(path, faces)
                changed = model.express(face, class_name, strength=strength)
            result = workspace.save_image(changed, "expression")
        flags = [f"--to={class_name}", "--strength", strength, "--faces", faces, *["--full"] * full]
        flags += ["--out", "translated"]
        return (
            workspace.save_image(face),
            result,
            result,
            format_command("express", Path(name), Path(path.name), *flags),
        )

    with gr.Row():
        upload = create_upload("Photo", IMAGE_TYPES)
        with gr.Column(min_width=300):
            model_name, faces = create_model_selector(model_names), create_faces_selector()
            class_name = gr.Radio(label="Expression")
            strength = gr.Slider(0, 1, 1, step=0.05, label="Strength")
            full = gr.Checkbox(label="Whole photo")
    with gr.Row():
        images = _create_image_pair()
    download, command = gr.DownloadButton("Download result", size="md"), create_command_view()

    inputs, outputs = [model_name, upload, class_name, strength, faces, full], [*images, download, command]
    options: dict[str, Any] = {
        "trigger_mode": "always_last",
        "show_progress": "minimal",
        "show_progress_on": images[1],
    }
    gr.on([page.load, model_name.change], list_classes, model_name, class_name).success(
        express_upload, inputs, outputs, **options
    )
    gr.on(
        [upload.upload, class_name.input, strength.change, faces.change, full.change],
        express_upload,
        inputs,
        outputs,
        **options,
    )
