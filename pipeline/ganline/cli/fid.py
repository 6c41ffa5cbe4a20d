"""`ganline fid`."""

import json
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ganline.api.metrics import compute_metrics
from ganline.cli.config_flags import make_config_flags
from ganline.cli.options import NO_FLAGS, RuntimeFlags
from ganline.config.runtime import resolve_runtime_config
from ganline.metrics.config import MetricProtocol

ProtocolFlags: Any = make_config_flags(MetricProtocol)


def run_command(
    reference_path: Annotated[Path, Parameter(name="A")],
    generated_path: Annotated[Path, Parameter(name="B")],
    /,
    *,
    settings: ProtocolFlags = NO_FLAGS,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Compute FID and KID between two sets of images, and print them as JSON.

    Args:
        reference_path: The real images: a directory, an archive or a dataset.
        generated_path: The images to evaluate, in the same forms.
    """
    metrics = compute_metrics(reference_path, generated_path, runtime=resolve_runtime_config(**runtime), **settings)
    print(json.dumps(metrics, indent=2))
