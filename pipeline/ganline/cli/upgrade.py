"""`ganline upgrade`."""

from ganline.project.upgrade import upgrade_project


def run_command() -> None:
    """Bring the project in the working directory to the installed release, without retraining.

    Replaces the project's copy of the code, and adds new sections to params.yaml. Local edits are never overwritten.
    """
    upgrade_project()
