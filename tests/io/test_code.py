import importlib

import pytest

from ganline.io.code import compute_code_digest

LOSS = """
def compute_loss(x):
    if x < 0:
        raise ValueError("negative")
    return 2 * x + hash(f"sample {x}")
"""


@pytest.fixture
def compute_digest(tmp_path, monkeypatch):
    package = tmp_path / "toy_code"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "train.py").write_text("TABLE = 'table.npy'\ndef train():\n    from toy_code import loss\n")
    monkeypatch.syspath_prepend(tmp_path)

    def compute(loss=LOSS, unrelated="", table=b""):
        (package / "loss.py").write_text(loss)
        (package / "other.py").write_text(unrelated)
        (package / "table.npy").write_bytes(table)
        importlib.invalidate_caches()
        return compute_code_digest("toy_code.train")

    return compute


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def ", '"""A docstring."""\n# A comment.\ndef '),
        ("(x):", '(x: float) -> float:\n    """Another."""'),
        ("2 * x", "(2*x)"),
        ('"negative"', 'f"x is {x}" + suggest(x)'),
        ("    return", '    logger.info("x is %s", x)\n    return'),
    ],
)
def test_text_for_people_does_not_change_the_digest(compute_digest, old, new):
    assert compute_digest(LOSS.replace(old, new), unrelated="y = 1") == compute_digest()


def test_messages_in_variables_and_descriptions_do_not_change_the_digest(compute_digest):
    code = 'HINT = f"Lower the {}, and run it again."\nrate = Field({}, description="{}")'
    assert compute_digest(code.format("rate", 1, "Old")) == compute_digest(code.format("{batch}", 1, "New"))
    assert compute_digest(code.format("rate", 1, "Old")) != compute_digest(code.format("rate", 2, "Old"))


@pytest.mark.parametrize(("old", "new"), [("2 *", "3 *"), ("x < 0", "x < 1"), ("sample ", "other ")])
def test_a_change_of_meaning_changes_the_digest(compute_digest, old, new):
    assert compute_digest(LOSS.replace(old, new)) != compute_digest()


def test_a_data_file_that_the_code_names_changes_the_digest(compute_digest):
    assert compute_digest(table=b"1") != compute_digest()
