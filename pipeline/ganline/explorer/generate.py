"""The Generate panel: a grid of seeds, and the editor for the selected one."""

from pathlib import Path
from typing import Any

import gradio as gr

from ganline.explorer.editor import Editor, Selection, create_class_selector, format_class_flags, load_class_view
from ganline.explorer.widgets import (
    create_command_view,
    create_model_selector,
    format_command,
    report_user_errors,
    require_seed,
)
from ganline.explorer.workspace import Workspace

GRID_SIZE = 16


def build_generate_panel(page: gr.Blocks, workspace: Workspace, model_names: list[str]) -> None:
    def render_grid(name: str, class_name: str, first_seed: float | None, psi: float) -> Any:
        if first_seed is None:  # an empty number field is being typed in
            return gr.skip()
        with report_user_errors(), workspace.lock_backend():
            first = require_seed(first_seed, "The first seed", GRID_SIZE)
            seeds = range(first, first + GRID_SIZE)
            model = load_class_view(workspace, name, class_name)
            images = model.generate_images(seeds, psi)
        cells = [
            (workspace.save_image(image, f"seed{seed}"), str(seed)) for seed, image in zip(seeds, images, strict=True)
        ]
        flags = ["--seeds", f"{first}-{seeds[-1]}", "--psi", psi, *format_class_flags(model.class_name)]
        return (
            cells,
            format_command("generate", Path(name), *flags, "--out", "generated"),
            (name, class_name, first, psi),
        )

    def select_seed(grid: tuple[str, str, int, float], index: int = 0) -> Selection:
        name, class_name, first, psi = grid
        with workspace.lock_backend():
            model = load_class_view(workspace, name, class_name)
            return Selection(model, Path(name), model.truncate(model.latents(first + index), psi), psi, first + index)

    def select_cell(grid: tuple[str, str, int, float], event: gr.SelectData) -> Selection:
        return select_seed(grid, event.index)

    with gr.Row():
        model_name = create_model_selector(model_names)
        class_name = create_class_selector(page, workspace, model_name)
        first_seed = gr.Number(0, label="First seed", precision=0, step=GRID_SIZE, min_width=110)
        psi = gr.Slider(0, 1.5, 0.7, step=0.05, label="Truncation psi", min_width=220)
    gallery = gr.Gallery(
        show_label=False,
        columns=8,
        allow_preview=False,
        interactive=False,
        buttons=[],
        height="auto",
        elem_classes="seeds",
    )
    editor, shown_grid = Editor(workspace), gr.State()
    grid_command = create_command_view("Command of the grid", "grid-command")

    inputs, outputs = [model_name, class_name, first_seed, psi], [gallery, grid_command, shown_grid]
    editor.show_after(page.load(render_grid, inputs, outputs).success(select_seed, shown_grid, editor.selection))
    triggers = [model_name.change, class_name.change, first_seed.change, psi.change]
    gr.on(triggers, render_grid, inputs, outputs, trigger_mode="always_last", show_progress="hidden")
    editor.show_after(gallery.select(select_cell, shown_grid, editor.selection, queue=False))
