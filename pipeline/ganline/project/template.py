"""The files that a project gets from the installed release."""

import hashlib
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
MANIFEST_PATH = Path(".ganline-manifest.json")  # the hashes of those files as the project received them
# A wheel keeps these in a directory of their own; pyproject.toml lists them too.
TEMPLATE_PATHS = (
    *("LICENSE", "Makefile", "pyproject.toml", "constraints.txt", "dvc.yaml", "presets", "docs", "stages"),
    *(".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", ".python-version"),
    *("data/sample", "data/none"),
)
RESULT_DIRECTORIES = ("data", "history", "metrics", "projections", "samples")  # the report depends on each


def get_template_directory() -> Path:
    in_wheel = PACKAGE_DIRECTORY.with_name("ganline_project")
    return in_wheel if in_wheel.is_dir() else PACKAGE_DIRECTORY.parents[1]


def read_template_files() -> dict[str, bytes]:
    """Each file's content, by its path in a project."""
    roots = {name: get_template_directory() / name for name in TEMPLATE_PATHS} | {"pipeline/ganline": PACKAGE_DIRECTORY}
    files = {f"results/{name}/.gitkeep": b"" for name in RESULT_DIRECTORIES}
    files["README.md"] = Path(__file__).with_name("project_readme.md").read_bytes()
    for name, root in roots.items():
        for path in sorted(root.rglob("[!.]*")) if root.is_dir() else [root]:
            if path.is_file() and "__pycache__" not in path.parts:
                files[(name / path.relative_to(root)).as_posix()] = path.read_bytes()
    return files


def hash_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
