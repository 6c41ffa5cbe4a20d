"""The sliders, mixing and downloads for one latent, which the Generate and Project panels share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

import ganline
from ganline.explorer.widgets import (
    create_command_view,
    create_image_view,
    format_command,
    report_user_errors,
    require_seed,
)
from ganline.explorer.workspace import Workspace

DIRECTION_COUNT = 6
NO_MIXING = "none"
ALL_CLASSES = ("All classes", "")


def format_class_flags(class_name: str | None) -> list[str]:
    return [] if class_name is None else [f"--class={class_name}"]


def create_class_selector(page: gr.Blocks, workspace: Workspace, model_name: gr.Dropdown) -> gr.Dropdown:
    """A dropdown of the selected model's classes, hidden for an unconditional model. The value "" is all classes."""

    def list_classes(name: str) -> Any:
        with report_user_errors():
            classes = workspace.load_model(name).classes
        return gr.Dropdown([ALL_CLASSES, *((label, label) for label in classes)], value="", visible=bool(classes))

    selector = gr.Dropdown([ALL_CLASSES], value="", label="Class", visible=False, interactive=True, min_width=160)
    gr.on([page.load, model_name.change], list_classes, model_name, selector, show_progress="hidden")
    return selector


def load_class_view(workspace: Workspace, name: str, class_name: str | None) -> Any:
    """The model with `class_name` selected. A class left over from the previously selected model is ignored."""
    with workspace.lock_backend():
        model = workspace.load_model(name)
        return model.select_class(class_name if class_name in model.classes else None)


@dataclass(frozen=True, eq=False)
class Selection:
    """The image that one browser tab is editing."""

    model: Any
    model_path: Path  # as the shown command names it
    latent: np.ndarray  # already truncated
    psi: float = 1.0
    seed: int | None = None  # None for a projected latent

    def compute_seed_latent(self, seed: float | None) -> np.ndarray:
        return self.model.truncate(self.model.latents(require_seed(seed, "The second seed")), self.psi)

    def edit_latent(self, second_seed: float | None, band: str, *amounts: float) -> np.ndarray:
        model, latent = self.model, self.latent
        if band != NO_MIXING:
            latent = model.mix_latents(latent, self.compute_seed_latent(second_seed), band)
        for component, amount in enumerate(amounts):
            if amount:
                latent = model.edit_latents(latent, model.compute_principal_direction(component), amount)
        return latent


class Editor:
    """Creating it adds its components to the current layout. An event that sets `selection` calls `show_after`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.selection = workspace, gr.State()
        # On a phone the rows stack, and the sliders then directly follow the image.
        with gr.Row(equal_height=True):
            image = create_image_view("Edited image", "result", 440, min_width=300)
            with gr.Column(min_width=300):
                with gr.Row():
                    self.sliders = [
                        gr.Slider(-3, 3, 0, step=0.1, label=f"Direction {index}", min_width=230)
                        for index in range(DIRECTION_COUNT)
                    ]
                with gr.Row(equal_height=True):
                    self.second_image = create_image_view("", "second", 90, show_label=False, scale=0, min_width=90)
                    with gr.Column(min_width=200):
                        self.second_seed = gr.Number(1, label="Second seed", precision=0)
                self.band = gr.Radio(
                    [NO_MIXING, "coarse", "middle", "fine"], value=NO_MIXING, label="Mix in its layers"
                )
        with gr.Row():
            image_download = gr.DownloadButton("Download image", size="md", min_width=180)
            latent_download = gr.DownloadButton("Download latent", size="md", min_width=180)
        command = create_command_view()
        with gr.Accordion("Interpolation video", open=False), gr.Row():
            video = gr.Video(
                label="Video",
                interactive=False,
                autoplay=True,
                loop=True,
                height=340,
                elem_classes="view",
                min_width=300,
            )
            with gr.Column(min_width=300):
                video_button = gr.Button("Interpolate to the second seed and back")
                video_files = gr.File(label="Downloads", file_count="multiple", interactive=False)
                video_command = create_command_view(name="video-command")

        self.inputs = [self.selection, self.second_seed, self.band, *self.sliders]
        self.outputs = [image, image_download, latent_download, command]
        # The queue polls for results, which would add tens of milliseconds to each update.
        immediate: dict[str, Any] = {"queue": False, "trigger_mode": "always_last", "show_progress": "hidden"}
        triggers = [self.second_seed.change, self.band.change, *(slider.change for slider in self.sliders)]
        gr.on(triggers, self.render_image, self.inputs, self.outputs, **immediate)
        self.second_seed.change(self.render_second_image, self.inputs[:2], self.second_image, **immediate)
        video_button.click(self.render_video, self.inputs, [video, video_files, video_command])

    def show_after(self, event: Any) -> None:
        """After `event` succeeds, reset the controls and show the new selection."""
        options: dict[str, Any] = {"queue": False, "show_progress": "hidden"}
        event.success(lambda: [NO_MIXING, *[0] * DIRECTION_COUNT], None, [self.band, *self.sliders], **options).then(
            self.render_image, self.inputs, self.outputs, **options
        ).then(self.render_second_image, self.inputs[:2], self.second_image, **options)

    def render_image(self, selection: Selection | None, second_seed: float | None, *controls: Any) -> Any:
        if selection is None or second_seed is None:  # an empty number field is being typed in
            return gr.skip()
        with report_user_errors(), self.workspace.lock_backend():
            latent = selection.edit_latent(second_seed, *controls)
            pixels = selection.model.generate_images(latent)
        latent_path = self.workspace.save_latents(latent, "latent")
        image_path = self.workspace.save_image(pixels, latent_path.stem.replace("latent", "image"))
        is_seed = selection.seed is not None and latent is selection.latent
        source = (
            ["--seeds", selection.seed, "--psi", selection.psi, *format_class_flags(selection.model.class_name)]
            if is_seed
            else ["--latents", latent_path.name]
        )
        command = format_command("generate", selection.model_path, *source, "--out", "generated")
        return image_path, image_path, str(latent_path), command

    def render_second_image(self, selection: Selection | None, second_seed: float | None) -> Any:
        if selection is None or second_seed is None:
            return gr.skip()
        with report_user_errors(), self.workspace.lock_backend():
            selection.model.compute_principal_direction(0)  # cached now, so that the first slider move is fast
            pixels = selection.model.generate_images(selection.compute_seed_latent(second_seed))
        return self.workspace.save_image(pixels)

    def render_video(self, selection: Selection | None, second_seed: float | None, *controls: Any) -> Any:
        with report_user_errors(), self.workspace.lock_backend():
            if selection is None:
                raise ganline.UserError("Select or project an image first.")
            model = selection.model
            keyframes = np.stack(
                [selection.edit_latent(second_seed, *controls), selection.compute_seed_latent(second_seed)]
            )
            keyframes_path = self.workspace.save_latents(keyframes, "keyframes")
            video_path = keyframes_path.with_name(keyframes_path.stem.replace("keyframes", "video") + ".mp4")

            def generate_frames() -> Any:
                for segment in np.split(model.interpolate_latents(keyframes), len(keyframes)):
                    for frame in model.draw(segment):
                        self.workspace.yield_backend()
                        yield frame

            ganline.write_video(video_path, generate_frames())
        command = format_command(
            "interpolate", selection.model_path, "--latents", keyframes_path.name, "--out", video_path.name
        )
        return str(video_path), [str(video_path), str(keyframes_path)], command
