from pathlib import Path

import pytest

import ganline


@pytest.fixture(scope="session")
def stored_directory():
    return Path(__file__).parents[1] / "stored/1"


@pytest.fixture(scope="session")
def gan(oracle_model):
    """32² pixels, with latents of (8, 32)."""
    return ganline.load_model(str(oracle_model))


@pytest.fixture(scope="session")
def stargan(stored_directory):
    return ganline.load_model(stored_directory / "stargan")
