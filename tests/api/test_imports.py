import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

import ganline

FRAMEWORK_FREE_PACKAGES = ("api", "cli", "config", "data", "faces", "io", "project", "report")


def run_python(*arguments):
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_importing_a_module_that_defines_no_network_has_no_side_effect():
    report = json.loads(run_python(Path(__file__).with_name("import_probe.py")))
    assert report["changes"] == {}
    assert {"ganline", "ganline.models.registry", "ganline.api.projection"} <= set(report["imported"])
    for name in report["network_modules"]:
        assert name.split(".")[1] not in FRAMEWORK_FREE_PACKAGES and not name.endswith("config")


def test_import_ganline_loads_only_the_standard_library():
    output = run_python(
        "-c",
        "import sys; before = set(sys.modules); import ganline; dir(ganline); ganline.__version__;"
        "print({name.split('.')[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)",
    )
    assert output == "{'ganline'}\n"


def test_type_checkers_see_the_names_that_dir_lists():
    tree = ast.parse(Path(ganline.__file__).read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.module != "typing"]
    modules = {alias.name: node.module for node in imports for alias in node.names}
    assert {name: getattr(ganline, name).__module__ for name in ganline.__all__} == modules
    assert dir(ganline) == sorted([*modules, "__version__"])
    assert not hasattr(ganline, "load_models")


def test_selecting_another_backend_too_late_is_an_error(gan):
    from ganline.backend.interface import framework

    ganline.set_backend(framework.name)
    for arguments in ({"backend": "jax" if framework.name == "tensorflow" else "tensorflow"}, {"device": "tpu"}):
        with pytest.raises(ganline.UserError, match="already runs"):
            ganline.set_backend(**arguments)
    with pytest.raises(ganline.UserError, match="backend: must be 'tensorflow' or 'jax'"):
        ganline.set_backend("torch")
