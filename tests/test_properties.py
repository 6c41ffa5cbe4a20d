"""What holds for any input. The examples are the same on every run."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ganline.config.errors import UserError
from ganline.config.params import read_params
from ganline.io.dataset import Row, write_dataset
from ganline.io.images import encode_png
from ganline.io.model_store import open_model, save_model
from ganline.models.stylegan2.nvidia_import import import_pickle
from ganline.project.sections import get_sections
from ganline.project.validation import validate_params
from tests.data.factories import crop_source
from tests.data.test_expressions import FACES, FER, make_fer_csv
from tests.helpers import ROOT

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
SECTIONS = get_sections()
SAMPLE = read_params(ROOT / "presets/sample.yaml")
PICKLE = (ROOT / "tests/oracle/rgb32.pkl").read_bytes()
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12)
YAML_VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.text(max_size=4), SCALARS, max_size=2)
KEYS = [
    (section, name, key)
    for section in SECTIONS
    for name, values in SAMPLE[section].items()
    for key in type(SECTIONS[section].parse_run(name, values).config).model_fields
]


@contextlib.contextmanager
def create_empty_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


@st.composite
def damaged(draw, data):
    """With a few bytes replaced or the end cut off."""
    start = draw(st.integers(0, len(data) - 1))
    rest = data[start + draw(st.integers(0, 8)) :] if draw(st.booleans()) else b""
    return data[:start] + draw(st.binary(max_size=8)) + rest


@seeded
@given(st.data(), st.lists(st.text(min_size=1), min_size=1, max_size=5, unique=True), st.sampled_from([1, 3]))
def test_a_dataset_gives_back_what_it_was_given(data, names, channels):
    pixels = data.draw(arrays(np.uint8, (len(names), 4, 4, channels)))
    rows = [Row(name, encode_png(p), name, owner=name) for name, p in zip(names, pixels, strict=True)]
    with create_empty_directory() as directory:
        written = write_dataset(directory / "set", rows, size=4, channels=channels, provenance={})
        assert list(written.read_rows()) == rows
        np.testing.assert_array_equal(written.read().pixels, pixels)
        assert [written.classes[label] for label in written.read().labels] == names


@seeded
@given(st.dictionaries(st.text("abc.01", min_size=1), arrays(np.float32, array_shapes(min_dims=0))), st.text())
def test_a_model_gives_back_what_it_was_given(tensors, text):
    with create_empty_directory() as directory:
        turned = {name: tensor.T for name, tensor in tensors.items()}  # not contiguous
        save_model(directory / "m", "stargan", turned, architecture={}, settings={text: 1}, data={}, licences=[])
        model = open_model(directory / "m", "stargan")
        np.testing.assert_equal(model.load_tensors(), turned)
        assert model.card["settings"] == {text: 1}


@settings(seeded, max_examples=600)
@given(st.sampled_from(KEYS), YAML_VALUES)
def test_any_value_is_accepted_or_blamed_on_a_run(where, value):
    section, name, key = where
    params = SAMPLE | {section: SAMPLE[section] | {name: SAMPLE[section][name] | {key: value}}}
    with create_empty_directory() as directory, contextlib.chdir(directory):
        Path("params.yaml").touch()
        try:
            validate_params(params)
        except UserError as error:
            assert str(error).splitlines()[1].split(".")[0].strip() in SECTIONS


@seeded
@given(damaged(PICKLE))
def test_a_damaged_pickle_gives_a_whole_model_or_a_message(data):
    with create_empty_directory() as directory:
        (directory / "net.pkl").write_bytes(data)
        try:
            import_pickle(directory / "net.pkl", directory / "model")
        except UserError as error:
            assert "net.pkl" in str(error)
            assert [path.name for path in directory.iterdir()] == ["net.pkl"]
        else:
            assert "generator.constant" in open_model(directory / "model", "stylegan2").load_tensors()


@settings(seeded, max_examples=25)
@given(damaged(make_fer_csv().encode()))
def test_damage_to_fer2013s_table_spoils_no_other_row(data):
    with create_empty_directory() as directory:
        (directory / "fer2013.csv").write_bytes(data)
        try:
            made = crop_source(directory / "fer2013.csv", **FER)
        except UserError as error:
            assert "fer2013.csv" in str(error)
        else:
            originals = {face.tobytes() for face in FACES}
            assert sum(image[..., 0].tobytes() not in originals for image in made.pixels) <= 1
