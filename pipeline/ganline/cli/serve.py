"""`ganline serve`."""

import importlib.util
import signal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

import ganline
from ganline.backend.startup import start_backend
from ganline.cli.options import NO_FLAGS, Integer, RuntimeFlags
from ganline.config.errors import UserError
from ganline.config.runtime import resolve_runtime_config
from ganline.explorer.access import require_password


def run_command(
    model_directories: Annotated[list[Path] | None, Parameter(name="MODEL")] = None,
    /,
    *,
    host: str = "127.0.0.1",
    port: Annotated[Integer, Parameter(validator=validators.Number(gte=1, lte=65535))] = 7860,
    password: Annotated[str | None, Parameter(env_var="GANLINE_PASSWORD")] = None,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Explore models and training runs in the browser.

    Args:
        model_directories: Model directories. By default, all of the project's models.
        host: The address to listen on. Any but a loopback address requires a password.
        port: The TCP port to listen on.
        password: The password of the login page, which accepts any user name.
    """
    if importlib.util.find_spec("gradio") is None:
        raise UserError("`ganline serve` needs the `serve` extra. Run `make install EXTRAS=serve` in the project.")
    require_password(host, password)
    models = ganline.list_models(model_directories)
    if model_directories and (unusable := [path for path, capabilities in models.items() if not capabilities]):
        raise UserError(f"{unusable[0]} neither generates nor translates images, so it has no panel.")
    if not models and not Path("params.yaml").is_file():
        raise UserError("The working directory is not a project. Name a model: `ganline serve MODEL`.")
    start_backend(resolve_runtime_config(**runtime))
    from ganline.explorer.server import start_server

    with start_server(models, host, port, password) as url:
        print(f"Serving at {url} (Ctrl-C stops it)", flush=True)
        while True:
            signal.pause()
