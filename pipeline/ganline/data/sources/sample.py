"""The built-in sample data. The fingerprint of `source: sample` covers the modules that this one imports."""

from pathlib import Path

from ganline.data.sources.config import FetchConfig


def fetch_files(config: FetchConfig, directory: Path) -> None:
    if config.name in ("faces", "expressions"):
        from ganline.data.sources.avatars import render_expressions, render_faces

        render, default_count = (render_faces, 2000) if config.name == "faces" else (render_expressions, 400)
        render(directory, config.count or default_count)
    else:
        from ganline.data.sources.bundled import copy_photos, render_video

        (copy_photos if config.name == "photos" else render_video)(directory)
