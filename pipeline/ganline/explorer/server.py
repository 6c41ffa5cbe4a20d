"""Assembling the page, and serving it."""

import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

import ganline
from ganline.explorer.access import require_password
from ganline.explorer.generate import build_generate_panel
from ganline.explorer.project import build_project_panel
from ganline.explorer.training import build_training_panel
from ganline.explorer.translate import build_express_panel, build_stylize_panel
from ganline.explorer.widgets import MAX_UPLOAD_MB
from ganline.explorer.workspace import Workspace

PANELS = {
    "generate": ("Generate", build_generate_panel),
    "project": ("Project", build_project_panel),
    "stylize": ("Translate: style", build_stylize_panel),
    "express": ("Translate: expression", build_express_panel),
}
RESULT_LIFETIME_SECONDS = 24 * 3600


def build_page(models: Mapping[Path, Sequence[str]], workspace: Workspace) -> gr.Blocks:
    """One tab for each capability that a model has, and one for the training runs."""
    with gr.Blocks(title="ganline", analytics_enabled=False, delete_cache=(3600, RESULT_LIFETIME_SECONDS)) as page:
        for capability, (title, build_panel) in PANELS.items():
            if names := [str(path) for path, capabilities in models.items() if capability in capabilities]:
                with gr.Tab(title, elem_id=capability):
                    build_panel(page, workspace, names)
        with gr.Tab("Training", elem_id="training"):
            build_training_panel(page, workspace)
    return page


@contextmanager
def start_server(models: Mapping[Path, Sequence[str]], host: str, port: int, password: str | None) -> Iterator[str]:
    """Serve in a background thread, and yield the URL. On exit, uploads and results are deleted.

    Args:
        models: The result of `ganline.list_models`.
        host: The address to listen on.
        port: The TCP port.
        password: Required unless `host` is a loopback address.
    """
    require_password(host, password)
    url_host = f"[{host}]" if ":" in host else host

    def verify_password(_: str, given: str) -> bool:
        return secrets.compare_digest(given.encode(), str(password).encode())

    # Without a password, a page of another site could otherwise reach the server through DNS rebinding.
    host_check = Middleware(TrustedHostMiddleware, allowed_hosts=[url_host, "127.0.0.1", "localhost"])
    with tempfile.TemporaryDirectory(prefix="ganline-serve-", ignore_cleanup_errors=True) as directory:
        # Gradio serves every file in this directory, and by default shares it with all other Gradio apps.
        os.environ |= {"GRADIO_TEMP_DIR": directory, "GRADIO_ANALYTICS_ENABLED": "False"}
        os.environ.pop("GRADIO_ALLOWED_PATHS", None)
        page = build_page(models, Workspace(Path(directory)))
        try:
            try:
                page.launch(
                    server_name=url_host,
                    server_port=port,
                    auth=verify_password if password else None,
                    auth_message="Enter any user name, and the server's password.",
                    app_kwargs={"middleware": [] if password else [host_check]},
                    max_file_size=f"{MAX_UPLOAD_MB}mb",
                    share=False,
                    ssr_mode=False,
                    mcp_server=False,
                    enable_monitoring=False,
                    run_history=False,
                    footer_links=[],
                    theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                    css_paths=Path(__file__).with_name("page.css"),
                    prevent_thread_lock=True,
                    quiet=True,
                )
            except OSError as error:
                raise ganline.UserError(
                    f"Cannot listen on {url_host}:{port}: the port is in use, or the address is not this "
                    "machine's. Choose another with --port or --host."
                ) from error
            yield f"http://{url_host}:{port}"
        finally:
            page.close(verbose=False)
