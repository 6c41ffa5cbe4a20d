"""Parsing, exit statuses and start-up."""

import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import ganline
from ganline.cli.main import COMMANDS, create_app, main
from ganline.io.files import create_directory_atomically
from tests.helpers import ROOT


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def parse_command_line(line):
    return create_app().parse_args(shlex.split(line), exit_on_error=False)[1].arguments


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "edit m --out o --amounts -1 0 2 --latents a b --component 0",
            {"amounts": (-1, 0, 2), "latents": [Path("a"), Path("b")], "component": 0},
        ),
        ("edit --out=o --between a b m", {"between": (Path("a"), Path("b")), "model_directory": Path("m")}),
        ("generate m --out o --psi 2 --psi -0.5 --grid", {"psi": -0.5, "grid": True}),
        (
            "project m --out o a b --no-video --optimise-noise --mask none",
            {
                "image_paths": [Path("a"), Path("b")],
                "settings": {"video": False, "optimise_noise": True, "mask": "none"},
            },
        ),
        (
            "dataset a b --size 8 --channels 1 --classes 1 none --include [ab]*",
            {"settings": {"size": "8", "channels": 1, "classes": ["1", "none"], "include": ["[ab]*"]}},
        ),
        ("express m a --out o --to none", {"class_name": "none"}),
    ],
)
def test_command_lines_are_parsed(line, expected):
    arguments = parse_command_line(line)
    assert {name: arguments[name] for name in expected} == expected


def test_the_documented_command_lines_are_parsed():
    lines = re.findall(r"^ganline (.*)", (ROOT / "docs/commands.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert lines and all(parse_command_line(line) is not None for line in lines)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Usage"),
        ("generat", "generate"),
        ("generate m", "--out"),
        ("generate m --out o --seeds 5-2", "--seeds"),
        ("generate m --out o --seeds 0-4000000000", "--seeds"),
        ("generate m --out o --psi nan", "--psi"),
        ("generate m --out o --seeds 1 --latents a", "--latents"),
        ("generate m --out o --backend torch", "--backend"),
        ("interpolate m --out o.gif --frames 1.5", "--frames"),
        ("edit m --out o", "--component"),
        ("edit m --out o --component 0 --amounts 1 inf", "--amounts"),
        ("express m a --out o --seed -1", "--seed"),
        ("project m a --out o --encoder e --start s", "--start"),
        ("dataset a b", "--size"),
    ],
)
def test_a_usage_error_has_status_2(capsys, line, message):
    with pytest.raises(SystemExit) as error:
        main(line.split())
    assert error.value.code == 2
    assert message in capsys.readouterr().err


def test_every_command_has_help_and_there_is_a_version(capsys):
    for name in COMMANDS:
        main([name, "--help"])
        assert f"Usage: ganline {name}" in capsys.readouterr().out
    main(["--version"])
    assert capsys.readouterr().out == f"{ganline.__version__}\n"


@pytest.mark.parametrize(
    ("local_params", "environment", "flags", "expected"),
    [
        ("{}", None, "", ("tensorflow", "auto")),
        ("{backend: jax, device: cpu}", None, "", ("jax", "cpu")),
        ("{backend: tensorflow, device: cpu}", "jax", "", ("jax", "cpu")),
        ("{device: cpu}", "jax", "--backend tensorflow --device gpus", ("tensorflow", "gpus")),
    ],
)
def test_the_runtime_comes_from_the_file_the_environment_and_the_flags(
    oracle_model, tmp_path, monkeypatch, local_params, environment, flags, expected
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERAS_BACKEND", environment or "")
    Path("params.local.yaml").write_text(f"runtime: {local_params}")
    with (
        mock.patch("ganline.cli.options.start_backend", side_effect=SystemExit) as start_backend,
        pytest.raises(SystemExit),
    ):
        main(["generate", str(oracle_model), "--out", "out", *flags.split()])
    [runtime] = start_backend.call_args.args
    assert (runtime.backend, runtime.device) == expected


def test_sigterm_removes_partial_output(tmp_path):
    def import_until_terminated(_, directory, *options):
        with create_directory_atomically(directory) as temp_directory:
            (temp_directory / "partial").touch()
            signal.raise_signal(signal.SIGTERM)

    handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # so that a regression does not end pytest
    try:
        with (
            mock.patch("ganline.models.stylegan2.nvidia_import.import_pickle", import_until_terminated),
            pytest.raises(SystemExit, match="130"),
        ):
            main(["import", "network.pkl", str(tmp_path / "model")])
    finally:
        restored_handler = signal.signal(signal.SIGTERM, handler)
    assert restored_handler == signal.SIG_IGN
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [["--help"], ["generate", "absent", "--out", "out"], ["fid", "a", "b"]])
def test_help_and_errors_need_no_framework(arguments):
    result = run_python(
        "import atexit, sys; from ganline.cli.main import main;"
        "atexit.register(lambda: print({'tensorflow', 'jax', 'keras', 'apache_beam'} & set(sys.modules)));"
        f"main({arguments})"
    )
    assert result.stdout.endswith("set()\n")
    assert "Traceback" not in result.stderr


def test_a_command_prints_no_framework_logs(oracle_model, tmp_path):
    arguments = ["generate", str(oracle_model), "--out", str(tmp_path), "--seeds", "0"]
    result = run_python(f"from ganline.cli.main import main; main({arguments})")
    assert (result.stdout, result.stderr) == (f"Wrote 1 to {tmp_path}\n", "")


def test_on_jax_training_needs_only_what_a_bare_host_has():
    absent = ["tensorflow", "dvc", "apache_beam", "dlib", "cv2", "av", "huggingface_hub"]
    modules = [f"ganline.models.{kind}.trainer" for kind in ("stylegan2", "cartoongan", "stargan", "encoder")]
    modules += ["ganline.projection.run", "ganline.models.stylegan2.evaluation", "ganline.models.stargan.evaluation"]
    modules += ["ganline.api.projection", "ganline.api.metrics"]
    result = run_python(
        f"import os, sys; os.environ['KERAS_BACKEND'] = 'jax'; sys.modules.update(dict.fromkeys({absent}));"
        f"import {', '.join(modules)}"
    )
    assert result.returncode == 0, result.stderr
