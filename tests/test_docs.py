"""docs/settings.md is generated from the settings models. To regenerate it: python -m tests.test_docs"""

import json
import re
from typing import Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from ganline.config.params import BaseConfig, read_params
from ganline.config.runtime import RuntimeConfig
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.project.init import create_project
from ganline.project.sections import get_sections
from tests.helpers import ROOT

PAGE = ROOT / "docs/settings.md"
HEAD = """# Settings

Every key of `params.yaml`; this page is generated from the code. Apart from `runtime` and `evaluate`, a section
maps a run's name (lower-case letters, digits, `_` and `-`) to these settings. Required keys must always be
written, and `data/none` stands for no path. A kimg is a thousand images.
"""


def format_rows(model, prefix=""):
    for name, field in sorted(model.model_fields.items(), key=lambda item: not item[1].is_required()):
        if isinstance(field.default, BaseConfig):
            yield from format_rows(type(field.default), f"{name}.")
            continue
        default = json.dumps(to_jsonable_python(field.default, fallback=str)).strip('"')
        default = "required" if field.is_required() else "" if default in ("", "null") else f"`{default}`"
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        one_of = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        yield f"| `{prefix}{name}` | {default} | {field.description}{one_of} |\n"


def render_page():
    models = {"runtime": RuntimeConfig}
    for name, section in get_sections().items():
        models |= {name: section.config_class} if section.config_class else {}
        models |= {
            f"{name} ({spec.kind})" if spec.shared_section else name: spec.config_class for spec in section.specs
        }
    tables = (
        f"\n## {name}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(format_rows(model))}"
        for name, model in (models | {"evaluate": EvaluateConfig}).items()
    )
    return HEAD + "".join(tables)


def test_the_settings_page_is_current_and_explains_every_key():
    assert PAGE.read_text(encoding="utf-8") == render_page()
    assert "| None" not in render_page()


def test_links_between_pages_lead_somewhere():
    for source in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text(encoding="utf-8")):
            path = source.parent / target if target else source
            assert path.exists(), (source, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (source, anchor)


def test_the_tutorial_shows_the_params_that_init_writes(tmp_path):
    create_project(tmp_path / "project", images=tmp_path, size=32)
    shown = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)[1]
    (tmp_path / "shown.yaml").write_text(shown.replace("/home/me/portraits", str(tmp_path)))
    assert read_params(tmp_path / "shown.yaml") == read_params(tmp_path / "project/params.yaml")


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
