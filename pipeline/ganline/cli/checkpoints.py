"""`ganline checkpoints`. It is an app with subcommands, where other commands are functions."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from ganline.cli.options import Integer
from ganline.project import checkpoints

run_command = App(name="checkpoints", help="List, export and adopt training checkpoints.")
RunName = Annotated[str, Parameter(name="KIND.NAME", help="A run of the project, such as stylegan2.faces.")]
RunOrDirectory = Annotated[
    str, Parameter(name="KIND.NAME", help="A run of the project, or the checkpoint directory of a `ganline train`.")
]
KeyFlag = Annotated[str | None, Parameter(help="A key from `list`, or its start. [default: the most recent]")]
StepFlag = Annotated[Integer | None, Parameter(help="A step from `list`. [default: the last]")]


@run_command.command(name="list")
def print_checkpoints(run: RunOrDirectory = "", /) -> None:
    """List the checkpoints of one run, or of every run of the project."""
    runs = [run] if run else checkpoints.list_checkpoint_runs()
    for entry in (entry for name in runs for entry in checkpoints.list_checkpoints(name)):
        columns = [entry.run, f"key {entry.key}", f"step {entry.step:<8}", f"{entry.written:%Y-%m-%d %H:%M}"]
        columns += ["snapshot"] * entry.is_snapshot
        columns += [f"since changed: {', '.join(entry.changes)}"] * bool(entry.changes)
        print(*columns, sep="  ")
    if not runs:
        print("The project has no checkpoints.")


@run_command.command(name="export")
def export_checkpoint(
    run: RunOrDirectory,
    /,
    *,
    output_directory: Annotated[Path, Parameter(name="--out", metavar="MODEL", help="A new directory.")],
    key: KeyFlag = None,
    step: StepFlag = None,
) -> None:
    """Write a checkpoint as a model, also while its run trains."""
    print(f"Wrote step {checkpoints.export_checkpoint(run, output_directory, key, step)} to {output_directory}")


@run_command.command(name="adopt")
def adopt_checkpoint(run: RunName, /, *, key: KeyFlag = None, step: StepFlag = None) -> None:
    """Resume a run from a checkpoint of other code or settings, if the tensor shapes agree."""
    print(f"{run} will resume from step {checkpoints.adopt_project_checkpoint(run, key, step)}")
