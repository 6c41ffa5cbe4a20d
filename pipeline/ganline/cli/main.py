"""The entry point. Each command is the `run_command` of one module, imported only when it is used.

A command imports frameworks inside its function, so that `--help` and a usage error answer at once.
"""

import signal
import sys

from cyclopts import App, Parameter

import ganline
from ganline.config.errors import exit_on_user_error

COMMANDS = {
    "train": "Train a model from image files, without a project.",
    "init": "Create a self-contained project, ready for `dvc repro`.",
    "check": "Validate the project in the working directory.",
    "checkpoints": "List, export and adopt training checkpoints.",
    "upgrade": "Bring a project to the installed release, without retraining.",
    "dataset": "Build a dataset from a directory, an archive, a video or a table of images.",
    "import": "Convert an NVIDIA or rosinality StyleGAN2 checkpoint to a model directory.",
    "generate": "Generate images from seeds or latents.",
    "mix": "Generate style-mixing grids.",
    "blend": "Combine the coarse layers of one StyleGAN2 model with the fine layers of another.",
    "interpolate": "Generate a looping video through several latents.",
    "project": "Find the latents of images.",
    "edit": "Move latents along a direction.",
    "cartoonize": "Stylize photos and videos of any size.",
    "express": "Change the expression of faces.",
    "serve": "Explore models and training runs in the browser.",
    "fid": "Compute FID and KID between two sets of images.",
    "benchmark": "Check a device against the CPU, and time each model's training on it.",
    "export": "Export a model's generator as a TensorFlow SavedModel, an ONNX file or a PyTorch state dict.",
}


def create_app() -> App:
    app = App(
        name="ganline",
        help="Build datasets, train and use GANs, and compute metrics.",
        version=lambda: ganline.__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), negative_none=(), allow_repeating=True),
        result_action="return_none",
    )
    for index, (name, summary) in enumerate(COMMANDS.items()):
        module = "import_" if name == "import" else name
        app.command(f"ganline.cli.{module}:run_command", name=name, help=summary, sort_key=index)
    return app


def main(argv: list[str] | None = None) -> None:
    """Run a command line. A usage error exits with status 2, a `UserError` with 1 and an interrupt with 130."""
    app, argv = create_app(), sys.argv[1:] if argv is None else argv
    if not argv:
        app.help_print(console=app.error_console)
        sys.exit(2)
    # SIGTERM unwinds the stack as Ctrl-C does, so that temporary files are removed.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with exit_on_user_error():
            app(argv)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
