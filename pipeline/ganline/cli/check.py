"""`ganline check`."""

from ganline.project.check import check_project


def run_command() -> None:
    """Validate the project in the working directory, and download its pretrained networks."""
    missing = check_project()
    print("The project is valid." + " Some inputs are on another machine, so use `make repro`." * bool(missing))
