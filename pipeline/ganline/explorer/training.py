"""The Training panel: the progress of every run, and its checkpoints."""

import html
import shutil
from datetime import timedelta
from pathlib import Path
from typing import Any

import gradio as gr
import pandas as pd

import ganline
from ganline.explorer.widgets import (
    create_command_view,
    create_image_view,
    format_command,
    report_user_errors,
    require_seed,
)
from ganline.explorer.workspace import Workspace

REFRESH_SECONDS = 5
COMPARED_SEED_COUNT = 8
MAX_COMPARED_CHECKPOINTS = 6


def _format_run_row(run: Any) -> str:
    progress = ""
    if run.total_kimg:
        progress = f'<progress value="{run.kimg}" max="{run.total_kimg}"></progress> '
        progress += f"<span>{run.kimg:.6g} of {run.total_kimg:.6g} kimg</span>"
    time_left = "" if run.seconds_left is None else timedelta(seconds=round(run.seconds_left))
    return f"<tr><td>{html.escape(run.name)}<td>{run.state}<td>{progress}<td>{time_left}"


def format_run_table(runs: list[Any]) -> str:
    if not runs:
        return "<p>The working directory has no training runs yet.</p>"
    rows = "".join(map(_format_run_row, runs))
    return f'<table class="runs"><tr><th>Run<th>State<th>Progress<th>Time left{rows}</table>'


def _list_checkpoint_choices(run: Any) -> list[tuple[str, str]]:
    """(label, "KEY:STEP") for each checkpoint. The label names the key only if the run has several."""
    has_several_keys = len({entry.key for entry in run.checkpoints}) > 1
    labels = {
        f"{entry.key}:{entry.step}": f"step {entry.step}" + f", key {entry.key[:6]}" * has_several_keys
        for entry in run.checkpoints
    }
    return [(label, value) for value, label in labels.items()]


def _export_checkpoint(workspace: Workspace, run_name: str, checkpoint: str) -> tuple[Path, str]:
    """Return the model directory, and the command that writes the same model."""
    key, step = checkpoint.split(":")
    directory = workspace.create_directory() / f"{run_name}-{key[:6]}-{step}"
    ganline.export_checkpoint(run_name, directory, key, int(step))
    flags = ["--key", key, "--step", step, "--out", Path(directory.name)]
    return directory, format_command("checkpoints", "export", run_name, *flags)


def build_training_panel(page: gr.Blocks, workspace: Workspace) -> None:
    def refresh_runs(run_name: str | None, curve_name: str | None, shown: dict[str, Any]) -> dict[Any, Any]:
        """Update only the components whose content changed, so that an open menu or a zoom stays."""
        with report_user_errors():
            runs = {run.name: run for run in ganline.list_runs()}
        updates: dict[Any, Any] = {
            table: format_run_table(list(runs.values())),
            details: gr.update(visible=bool(runs)),
        }
        if not runs:
            return updates
        run = runs.get(run_name or "") or min(runs.values(), key=lambda run: run.state != "running")
        curves = sorted({name for row in run.history for name in row} - {"kimg"})
        curve = curve_name if curve_name in curves else next(iter(curves), None)
        choices, preview_bytes = _list_checkpoint_choices(run), run.preview and run.preview.read_bytes()
        current = {
            "runs": list(runs),
            "run": run.name,
            "curves": (run.name, curves),
            "plot": (run.name, curve, run.history[-1:]),
            "preview": hash(preview_bytes),
            "checkpoints": (run.name, choices),
        }
        changed = {name for name, value in current.items() if shown.get(name) != value}
        if "runs" in changed:
            updates[run_selector] = gr.update(choices=list(runs), value=run.name)
        if "curves" in changed:
            updates[curve_selector] = gr.update(choices=curves, value=curve)
        if "plot" in changed:
            points = [(row["kimg"], row[curve]) for row in run.history if curve in row]
            updates[plot] = pd.DataFrame(points, columns=["kimg", "value"])
        if "preview" in changed:
            updates[preview] = run.preview and shutil.copy(str(run.preview), workspace.create_directory())
        if "checkpoints" in changed:
            # A running training deletes old checkpoints, and a deleted one must not stay selected.
            is_reset = "run" in changed or not set(shown["checkpoints"][1]) <= set(choices)
            updates[checkpoints] = gr.update(choices=choices, value=[]) if is_reset else gr.update(choices=choices)
        if "run" in changed:
            updates |= {
                item: gr.update(visible="generate" in run.capabilities) for item in (first_seed, compare_button)
            }
        return updates | {shown_state: current}

    def compare_checkpoints(run_name: str, selected: list[str], first_seed: float | None) -> Any:
        cells, commands = [], []
        with report_user_errors():
            if not 1 <= len(selected) <= MAX_COMPARED_CHECKPOINTS:
                raise ganline.UserError(f"Select 1 to {MAX_COMPARED_CHECKPOINTS} checkpoints to compare.")
            first = require_seed(first_seed, "The first seed", COMPARED_SEED_COUNT)
            seeds = range(first, first + COMPARED_SEED_COUNT)
            for checkpoint in sorted(selected, key=lambda value: int(value.split(":")[1])):
                with workspace.lock_backend():
                    directory, export_command = _export_checkpoint(workspace, run_name, checkpoint)
                    images = ganline.load_model(directory).generate_images(seeds)
                shutil.rmtree(directory)
                cells += [(workspace.save_image(image), f"step {checkpoint.split(':')[1]}") for image in images]
                flags = ["--seeds", f"{first}-{seeds[-1]}", "--out", Path(f"{directory.name}-images")]
                commands += [export_command, format_command("generate", Path(directory.name), *flags)]
        return gr.update(value=cells, visible=True), "\n".join(commands)

    def export_model(run_name: str, selected: list[str]) -> Any:
        with report_user_errors(), workspace.lock_backend():
            if len(selected) != 1:
                raise ganline.UserError("Select exactly one checkpoint to export.")
            directory, export_command = _export_checkpoint(workspace, run_name, selected[0])
        return gr.update(value=workspace.archive_model(directory, Path(directory.name)), visible=True), export_command

    table, shown_state = gr.HTML(padding=False), gr.State({})
    with gr.Column(visible=False) as details:
        run_selector = gr.Dropdown(label="Run", filterable=False)
        preview = create_image_view("Latest samples", "preview", None)
        # A request that was sent before the run changed still has a curve of the previous run.
        curve_selector = gr.Dropdown(label="Curve", allow_custom_value=True)
        plot = gr.LinePlot(x="kimg", y="value", show_label=False, height=240, elem_classes="curve")
        with gr.Row():
            checkpoints = gr.CheckboxGroup(label="Checkpoints", scale=4, min_width=240)
            first_seed = gr.Number(0, label="First seed", precision=0, min_width=110)
        with gr.Row():
            compare_button = gr.Button("Compare on the same seeds", size="md", min_width=240)
            export_button = gr.Button("Export as a model", size="md", min_width=240)
        gallery = gr.Gallery(
            show_label=False,
            columns=COMPARED_SEED_COUNT,
            allow_preview=False,
            interactive=False,
            buttons=[],
            height="auto",
            visible=False,
            elem_classes="comparison",
        )
        archive, command = (
            gr.File(label="Exported model", interactive=False, visible=False),
            create_command_view(),
        )

    gr.on(
        [page.load, gr.Timer(REFRESH_SECONDS).tick, run_selector.input, curve_selector.input],
        refresh_runs,
        [run_selector, curve_selector, shown_state],
        [
            table,
            details,
            run_selector,
            curve_selector,
            plot,
            preview,
            checkpoints,
            first_seed,
            compare_button,
            shown_state,
        ],
        trigger_mode="always_last",
        show_progress="hidden",
    )
    compare_button.click(compare_checkpoints, [run_selector, checkpoints, first_seed], [gallery, command])
    export_button.click(export_model, [run_selector, checkpoints], [archive, command])
