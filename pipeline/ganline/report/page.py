"""The report: one self-contained HTML file."""

from pathlib import Path
from typing import Any

import jinja2

from ganline.report.curves import PLOT_HEIGHT, PLOT_WIDTH
from ganline.report.images import encode_inline_image
from ganline.report.sections import (
    list_licences,
    list_model_runs,
    make_comparison_section,
    make_data_section,
    make_model_sections,
    make_projection_section,
)


def render_report(params: dict[str, Any]) -> str:
    """Return the page for the runs in `params`, from results/ in the working directory."""
    runs = list_model_runs(params)
    sections = [
        make_comparison_section(runs),
        *make_model_sections(runs),
        make_projection_section(params),
        make_data_section(params),
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "encode_inline_image": encode_inline_image,
        "plot_width": PLOT_WIDTH,
        "plot_height": PLOT_HEIGHT,
    }
    return environment.get_template("page.html").render(
        sections=[section for section in sections if section.entries], licences=list_licences(runs, params)
    )
