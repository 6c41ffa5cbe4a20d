"""Digests of the code that a module runs, which ignore comments, layout, documentation and messages."""

import ast
import functools
import hashlib
import importlib.util
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PACKAGE = "ganline"
# These cannot affect the bytes of a result. Every other imported module is hashed.
NON_NUMERICAL_MODULES = frozenset(
    f"{PACKAGE}.{name}"
    for name in (
        *("config.errors", "config.inputs", "config.params", "config.runtime"),
        *("data.parallel", "data.runners", "data.storage", "data.worker_pool"),
        *("io.code", "io.downloads", "io.files", "io.temp_directories", "io.threads"),
        *("training.checkpoint_store", "training.identity", "training.monitor", "training.run"),
    )
)
PROSE = re.compile(r"[A-Za-z]{2,}\W* \W*[A-Za-z]+\W* \W*[A-Za-z]{2,}")  # three words in a row
MESSAGE_CALLS = re.compile(r"print|logger\.\w+|tqdm\.write|warnings\.warn")
MESSAGE_KEYWORDS = {"description", "desc", "unit", "help"}


def _find_module_file(module: str) -> Path | None:
    """Locates a module without importing it or its parents."""
    package, *parts = module.split(".")
    spec = importlib.util.find_spec(package)
    if spec is None or not parts:
        return Path(spec.origin) if spec and spec.origin else None
    paths = [Path(directory, *parts) for directory in spec.submodule_search_locations or ()]
    candidates = [file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py")]
    return next((candidate for candidate in candidates if candidate.is_file()), None)


class _Normalizer(ast.NodeTransformer):
    """Removes from a syntax tree what only people read."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_message = isinstance(node.value, ast.Call) and MESSAGE_CALLS.fullmatch(ast.unparse(node.value.func))
        return None if is_message or isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant(...) if isinstance(node.value, str) and PROSE.search(node.value) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        text = "".join(str(part.value) for part in node.values if isinstance(part, ast.Constant))
        return ast.Constant(...) if PROSE.search(text) else self.generic_visit(node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST | None:
        return None if node.arg in MESSAGE_KEYWORDS else self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)


def _list_imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@functools.lru_cache(maxsize=1024)
def _analyze_source(source: bytes) -> tuple[str, frozenset[str], frozenset[str]]:
    """The normalized code, the imported modules, and the strings that may name a data file."""
    tree = _Normalizer().visit(ast.parse(source))
    strings = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    file_names = (text for text in strings if isinstance(text, str) and re.fullmatch(r"[\w-]+\.\w+", text))
    return ast.unparse(ast.fix_missing_locations(tree)), frozenset(_list_imports(tree)), frozenset(file_names)


def find_source_files(*modules: str) -> dict[str, Path]:
    """These modules and the numerical ones that they import, at any depth and inside functions too."""
    packages = {PACKAGE, *(module.partition(".")[0] for module in modules)}
    files: dict[str, Path] = {}
    pending, visited = list(modules), set(NON_NUMERICAL_MODULES)
    while pending:
        module = pending.pop()
        if module not in visited and module.partition(".")[0] in packages:
            visited.add(module)
            if path := _find_module_file(module):
                files[module] = path
                pending += _analyze_source(path.read_bytes())[1] if module != PACKAGE else ()
            elif module in modules:
                raise ModuleNotFoundError(module)
    return files


def compute_source_digest(*paths: Path) -> str:
    """A hash of these Python files, and of the data files beside them that they name."""
    digest = hashlib.sha256()
    for path in paths:
        code, _, file_names = _analyze_source(path.read_bytes())
        digest.update(code.encode())
        for name in sorted(file_names):
            if not name.endswith(".py") and path.with_name(name).is_file():
                digest.update(path.with_name(name).read_bytes())
    return digest.hexdigest()


def compute_code_digest(*modules: str) -> str:
    """A hash of all the numerical code that these modules run."""
    return compute_source_digest(*(path for _, path in sorted(find_source_files(*modules).items())))


def compute_run_key(module: str, settings: dict[str, Any], inputs: list[Any]) -> str:
    """A cache key from a module's code, its settings and the content hashes of its inputs."""
    text = json.dumps([compute_code_digest(module), settings, inputs], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
