"""One entry point for each DVC stage."""

import sys
from pathlib import Path

# A stage runs the code beside it, also in the copy that `dvc exp run --temp` makes of the project.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "pipeline"))
