import inspect
import re

import numpy as np
from PIL import Image

import ganline
from tests.helpers import ROOT

PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")


def test_the_example_runs(stored_directory, tmp_path, monkeypatch):
    for kind, name in (("stylegan2", "faces"), ("cartoongan", "film"), ("stargan", "ms")):
        (tmp_path / "models" / kind).mkdir(parents=True)
        (tmp_path / "models" / kind / name).symlink_to(stored_directory / kind)
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)).save("me.jpg")
    [code], variables = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), {}
    exec(code, variables)
    np.testing.assert_array_equal(Image.open("face.png"), variables["faces"][0])
    assert np.abs(variables["edits"][1].astype(int) - variables["result"].image).max() <= 1  # amount 0
    assert variables["cartoon"].shape == (24, 40, 3)
    assert list(variables["expressions"]) == ["a", "b"]


def test_the_documented_signatures_name_real_parameters():
    owners = (ganline, ganline.StyleGAN2, ganline.CartoonGAN, ganline.StarGAN)
    signatures = dict(re.findall(r"^\| `(\w+)\((.*?)\)` \|", PAGE, re.MULTILINE))
    assert {name for name in ganline.__all__ if name.islower()} <= signatures.keys()
    for name, text in signatures.items():
        function = next(getattr(owner, name) for owner in owners if hasattr(owner, name))
        actual = [name for name in inspect.signature(function).parameters if name != "self"]
        documented = re.findall(r"(?:^|, )(\w+)", text)
        assert documented == actual[: len(documented)], name
