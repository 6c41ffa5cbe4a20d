import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ganline.config.errors import UserError
from ganline.config.params import read_params
from ganline.config.runtime import read_runtime_config
from ganline.project.validation import validate_params

ROOT = Path(__file__).parents[1]


@pytest.fixture
def params(tmp_path, monkeypatch):
    """The sample preset, in a project where nothing has run yet."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    Path("params.yaml").write_bytes((ROOT / "params.yaml").read_bytes())
    return read_params()


def list_errors(params):
    with pytest.raises(UserError) as caught:
        validate_params(params)
    return [line.strip() for line in str(caught.value).splitlines()[1:]]


def list_networks(params):
    return {ref.name for ref in validate_params(params).list_pretrained_weights()}


def test_the_default_settings_are_the_sample_preset():
    assert (ROOT / "params.yaml").read_bytes() == (ROOT / "presets/sample.yaml").read_bytes()


def test_the_sample_passes_and_names_its_downloads(params):
    assert list_networks(params) == {"dinov2-small", "vgg16", "resnet18", "inception-torchvision"}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("stylegan2.faces.kimgs", 5, "stylegan2.faces.kimgs: unknown key. Did you mean kimg?"),
        ("stylegan2.faces.batch", 6, "stylegan2.faces: `batch` / `accumulate` must be 1 to 4, or a multiple of 4"),
        ("stylegan2.faces.batch", "many", "stylegan2.faces.batch: must be"),
        ("stylegan2.faces.kimg", -1, "stylegan2.faces.kimg: must be greater than or equal to 0, not -1."),
        ("stylegan2.faces.init_from", None, "stylegan2.faces.init_from: must be a path (write data/none"),
        ("stylegan2.faces.init_from", "models/stargan/ms", "models/stargan/ms is not a stylegan2 model"),
        ("stylegan2.faces.dataset", "data/sets/face", "Did you mean data/sets/faces?"),
        ("stylegan2.faces.dataset", "data/raw/faces", "data/raw/faces is not a dataset"),
        ("datasets.faces.path", "my images", "datasets.faces: my images does not exist."),
        ("datasets.faces.path", "~/images", "DVC does not expand ~"),
        ("datasets.faces.size", 48, "stylegan2.faces: StyleGAN2 needs a power of two"),
        ("datasets.expressions.size", 30, "stargan.ms: StarGAN needs a multiple of 4"),
        ("datasets.expressions.layout", "images", "stargan.ms: StarGAN needs at least two classes"),
        ("datasets.film.size", 12, "data/sets/film of size 12 give 12"),
        ("cartoongan.film.smoothed", "data/sets/photos", "is not an edge-smoothed copy of data/sets/film"),
        ("cartoongan.film.smoothed", "data/sets/film", "is not an edge-smoothed copy of data/sets/film"),
        ("edges.film.dataset", "data/sets/photos", "is not an edge-smoothed copy of data/sets/film"),
        ("encoder.faces.generator", "models/stylegan2/faces/best", "is not made from models/stylegan2/faces/best"),
        ("project.faces.images", "data/raw/faces", "is not a dataset, so it has no `split`"),
        ("cartoongan.film.vgg_layer", "conv4_4", "vgg16 has no conv4_4"),
        ("evaluate.samples", 1, "evaluate.samples: must be greater than or equal to 2"),
        ("stargan", None, "Write `stargan: {}` for no runs."),
        ("stargan", {256: {}}, "stargan.256: rename this run."),
        ("stargans", {}, "stargans: unknown section. Did you mean stargan?"),
    ],
)
def test_one_error_gets_one_message(params, key, value, expected):
    *parents, last = key.split(".")
    section = params
    for parent in parents:
        section = section[parent]
    section[last] = value
    [message] = list_errors(params)
    assert expected in message


def test_a_fine_tuning_channel_mismatch_with_another_run_is_found_before_either_trains(params):
    params["datasets"]["large"] = {"path": "data/raw/faces", "size": 64, "channels": 1}
    params["stylegan2"]["tuned"] = {"dataset": "data/sets/large", "init_from": "models/stylegan2/faces/best"}
    [message] = list_errors(params)
    assert "stylegan2.tuned: models/stylegan2/faces/best has 3 channels, and data/sets/large has 1" in message


def test_a_run_that_starts_from_itself_is_refused(params):
    params["stylegan2"]["faces"]["init_from"] = "models/stylegan2/faces"
    assert "stylegan2.faces: models/stylegan2/faces depends on itself" in list_errors(params)[0]


def test_the_old_output_of_a_renamed_run_is_refused_and_a_users_own_dataset_is_not(params, make_dataset):
    shutil.copytree(make_dataset(32), "data/sets/faces")
    params["datasets"]["portraits"] = params["datasets"].pop("faces")
    validate_params(params)
    Path("dvc.lock").write_text("stages: {crop@faces: {outs: [{path: data/sets/faces}]}}")
    assert "stylegan2.faces: data/sets/faces is the old output of crop@faces" in list_errors(params)[0]


def test_all_errors_come_at_once(params):
    params["stargan"]["ms"]["widht"] = 3
    del params["project"]["faces"]["encoder"]
    params["datasets"]["faces"]["size"] = 20
    assert [line.split(":")[0] for line in list_errors(params)] == [
        "stargan.ms.widht",
        "project.faces.encoder",
        "stylegan2.faces",
    ]


def test_a_local_file_overrides_the_runtime_and_nothing_else(params):
    Path("params.local.yaml").write_text("runtime: {backend: jax}")
    assert (read_runtime_config().backend, read_runtime_config().checkpoints) == ("jax", Path(".checkpoints"))
    Path("params.local.yaml").write_text("evaluate: {samples: 5}")
    with pytest.raises(UserError, match="may set only `runtime`"):
        read_runtime_config()


def test_params_are_read_as_dvc_reads_them(tmp_path):
    (tmp_path / "p.yaml").write_bytes(b"\xef\xbb\xbfrate: 1e-4\r\nname: no\r\n")
    assert read_params(tmp_path / "p.yaml") == {"rate": 0.0001, "name": "no"}


def test_the_paper_preset_passes_once_the_user_has_supplied_films_and_ckplus(params):
    shutil.copy(ROOT / "presets/paper.yaml", "params.yaml")
    paper, styles = read_params(), ["shinkai", "hosoda", "miyazaki", "paprika"]
    assert [line.split(":")[0] for line in list_errors(paper)] == [f"datasets.{name}" for name in (*styles, "ckplus")]
    for directory in ("ckplus", *(f"films/{style}" for style in styles)):
        Path("data/raw", directory).mkdir(parents=True)
    assert list_networks(paper) == {"dinov2-small", "vgg16", "vgg19", "resnet18", "resnet50", "inception-2015"}

    Path(".dvc").mkdir()
    for name in ("dvc.yaml", ".dvc/config"):
        shutil.copy(ROOT / name, name)
    subprocess.run(["git", "init", "-q"], check=True)
    dvc = Path(sys.executable).with_name("dvc")
    graph = subprocess.run([dvc, "dag", "--dot"], check=True, capture_output=True, text=True).stdout
    for style in styles:
        assert f'"smooth_edges@{style}" -> "train_cartoongan@{style}"' in graph
