"""The Project panel: find the latent of a photo, then edit it."""

import functools
import hashlib
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gradio as gr

import ganline
from ganline.explorer.editor import Editor, Selection, create_class_selector, format_class_flags, load_class_view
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

PROGRESS_INTERVAL = 5  # steps


def stream_progress(workspace: Workspace, job: Callable[..., Any]) -> Iterator[tuple[bool, Any]]:
    """Run `job(on_progress=...)` in a thread. Yield (False, the newest progress), and last (True, its result).

    Closing the iterator stops the job.
    """
    updates, is_closed = queue.SimpleQueue[Any](), threading.Event()

    def report_progress(progress: Any) -> None:
        if is_closed.is_set():
            raise CancelledError
        updates.put(progress)
        workspace.yield_backend()

    def run_job() -> Any:
        try:
            with workspace.lock_backend():
                return job(on_progress=report_progress, progress_interval=PROGRESS_INTERVAL)
        finally:
            updates.put(None)

    executor = ThreadPoolExecutor(1)
    future = executor.submit(run_job)
    executor.shutdown(wait=False)
    try:
        while (progress := updates.get()) is not None:
            if updates.empty():
                yield False, progress
        yield True, future.result()
    finally:
        is_closed.set()


def build_project_panel(page: gr.Blocks, workspace: Workspace, model_names: list[str]) -> None:
    def show_progress(label: str, job: Callable[..., Any]) -> Generator[dict[Any, Any], None, Any]:
        for is_finished, value in stream_progress(workspace, job):
            if not is_finished:
                image = workspace.save_image(value.images[0])
                yield {reconstruction: image, status: f"{label}: step {value.step} of {value.step_count}"}
        return value

    def project_photo(
        name: str, class_name: str, upload: str | None, faces: Any, steps: int, tuning_steps: int
    ) -> Iterator[Any]:
        with report_user_errors(upload):
            path = require_upload(upload)
            photo = workspace.save_image(ganline.read_image(path))
            yield {
                target: photo,
                reconstruction: None,
                status: "Preparing",
                command: "",
                archive: gr.update(visible=False),
            }
            model, model_path = load_class_view(workspace, name, class_name), Path(name)
            job: Callable[..., Any] = functools.partial(ganline.project_images, model, path, faces=faces, steps=steps)
            result = yield from show_progress("Projecting", job)
            yield {target: workspace.save_image(result.target)}
            flags = ["--faces", faces, "--steps", steps, *format_class_flags(model.class_name)]
            # Unique to the photo and the settings, so that the command's tuned model gets no numeric suffix.
            digest = hashlib.sha256(result.latent.tobytes() + str(tuning_steps).encode()).hexdigest()
            output_directory = Path(f"projected-{digest[:8]}")
            if tuning_steps:
                directory = workspace.create_directory() / (model_path := output_directory / "tuned" / result.name)
                job = functools.partial(ganline.tune_generator, model, result, directory, tuning_steps=tuning_steps)
                tuned = yield from show_progress("Tuning", job)
                with workspace.lock_backend():
                    model = tuned.select_class(model.class_name)
                flags += ["--tuning-steps", tuning_steps]
                yield {archive: gr.update(value=workspace.archive_model(directory, model_path), visible=True)}
            with workspace.lock_backend():
                image = model.generate_images(result.latent)
        yield {
            reconstruction: workspace.save_image(image, result.name),
            status: f"Finished. The projection has a PSNR of {result.metrics['psnr']:.1f} dB without tuning.",
            command: format_command("project", Path(name), Path(path.name), *flags, "--out", output_directory),
            editor.selection: Selection(model, model_path, result.latent),
        }

    with gr.Row():
        with gr.Column(min_width=300):
            upload = create_upload("Photo", IMAGE_TYPES)
            model_name, faces = create_model_selector(model_names), create_faces_selector()
            class_name = create_class_selector(page, workspace, model_name)
            steps = gr.Slider(10, 1000, 100, step=10, label="Projection steps")
            tuning_steps = gr.Slider(
                0,
                1000,
                0,
                step=10,
                label="Tuning steps",
                info="Fits a copy of the generator to the photo. 350 is usual; 0 skips it.",
            )
            with gr.Row():
                start_button, stop_button = (
                    gr.Button("Start", variant="primary", min_width=100),
                    gr.Button("Stop", min_width=100),
                )
        with gr.Column(min_width=300):
            with gr.Row():
                target = create_image_view("Target", "target", 280, min_width=140)
                reconstruction = create_image_view("Reconstruction", "reconstruction", 280, min_width=140)
            status = gr.Textbox(label="Status", interactive=False)
            command = create_command_view(name="project-command")
            archive = gr.File(label="Tuned model", interactive=False, visible=False, elem_classes="archive")
    editor = Editor(workspace)

    outputs = [target, reconstruction, status, command, archive, editor.selection]
    event = start_button.click(
        project_photo,
        [model_name, class_name, upload, faces, steps, tuning_steps],
        outputs,
        show_progress="hidden",
        concurrency_limit=4,
    )
    event.failure(lambda: "Stopped", None, status)  # after an error, and after a cancellation
    editor.show_after(event)
    stop_button.click(None, cancels=event)
