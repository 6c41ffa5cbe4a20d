"""The components and messages that several panels use."""

import html
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr

import ganline

MAX_UPLOAD_MB = 100
MAX_SEED = 2**32 - 1
IMAGE_TYPES = ["image", ".heic", ".heif", ".avif", ".webp"]


def format_command(*arguments: object) -> str:
    """A shell command line. A `Path` that starts with a hyphen is written so that it is not a flag."""
    words = (f"./{item}" if isinstance(item, Path) and str(item)[0] == "-" else str(item) for item in arguments)
    return shlex.join(["ganline", *words])


@contextmanager
def report_user_errors(upload: str | None = None) -> Iterator[None]:
    """Show a `UserError` on the page as plain text, with `upload` called by its file name."""
    try:
        yield
    except ganline.UserError as error:
        message = re.sub(r"^`\w+`: ", "", str(error))
        if upload:
            message = message.replace(upload, Path(upload).name)
        raise gr.Error(html.escape(message), duration=20, print_exception=False) from error


def require_upload(upload: str | None) -> Path:
    if not upload:
        raise ganline.UserError("Upload a file first.")
    return Path(upload)


def require_seed(value: float | None, label: str, count: int = 1) -> int:
    """`value` as the first of `count` consecutive seeds."""
    if value is None or not 0 <= value <= MAX_SEED + 1 - count:
        raise ganline.UserError(f"{label} must be an integer from 0 to {MAX_SEED + 1 - count}.")
    return int(value)


def create_model_selector(names: list[str]) -> gr.Dropdown:
    return gr.Dropdown(names, value=names[0], label="Model", filterable=False, min_width=240)


def create_faces_selector() -> gr.Dropdown:
    choices = [("As in training", "auto"), ("Photographs (dlib)", "dlib"), ("Tight crop", "tight"), ("Anime", "anime")]
    return gr.Dropdown(
        [*choices, ("None: central square", "none")], value="auto", label="Face detector", filterable=False
    )


def create_upload(description: str, file_types: list[str]) -> gr.File:
    """`gr.Image` would re-encode the file, and the result would then differ from the command's."""
    return gr.File(label=f"{description}, up to {MAX_UPLOAD_MB} MB", file_types=file_types, height=170)


def create_image_view(label: str, name: str, height: int | None = 340, **options: Any) -> gr.Image:
    return gr.Image(
        label=label,
        interactive=False,
        buttons=["fullscreen"],
        height=height,
        elem_classes=["view", name],
        **options,
    )


def create_command_view(label: str = "Command", name: str = "command") -> gr.Textbox:
    return gr.Textbox(label=label, interactive=False, buttons=["copy"], max_lines=8, elem_classes=["shell", name])
