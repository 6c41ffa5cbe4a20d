import pytest

from ganline.config.params import validate_config
from ganline.data.sources.config import FetchConfig
from ganline.data.sources.fetch import fetch_source
from tests.data.mock_server import server  # noqa: F401


@pytest.fixture
def fetch_raw(tmp_path):
    """Fetch into tmp_path/raw/NAME."""

    def run(output="first", **settings):
        fetch_source(validate_config(FetchConfig, settings), tmp_path / "raw" / output)
        return tmp_path / "raw" / output

    return run
