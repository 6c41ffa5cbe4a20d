"""Several devices compute what one does. A process fixes its devices as it starts, so each gets its own."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from ganline.backend.interface import compile_function, framework, keras, ops
from ganline.config.errors import exit_on_user_error
from tests.helpers import ROOT, create_trainer

pytestmark = pytest.mark.both_backends
ON_TWO_DEVICES = """
import os, pickle, sys
from ganline.config.runtime import RuntimeConfig
from ganline.backend.startup import start_backend

backend = os.environ["KERAS_BACKEND"]
if backend == "tensorflow":
    import tensorflow as tf

    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
start_backend(RuntimeConfig(backend=backend, device="cpu"))
from tests.training.test_devices import run_first_steps

pickle.dump(run_first_steps(sys.argv[1]), sys.stdout.buffer)
"""


def run_first_steps(dataset):
    """The device count; each GAN's first losses and squared gradients; the error for an odd batch."""
    from ganline.backend.interface import check_batch_divisible, to_device, to_numpy
    from ganline.config.errors import UserError
    from ganline.models.cartoongan.config import CartoonGANConfig
    from ganline.models.stargan.config import StarGANConfig
    from ganline.models.stylegan2.config import StyleGAN2Config
    from ganline.training.runner import StepRunner

    tiny = {"batch": 4, "precision": "float32", "score_samples": 0, "learning_rate": 1e-6}
    narrow, copy = tiny | {"width": 4, "blocks": 1}, shutil.copytree(dataset, f"{dataset}-{framework.count}")
    style = {"init_from": "data/none", "channel_base": 64, "w_dim": 8, "augment": "none", "r1_gamma": 0.0128}
    configs = [
        StyleGAN2Config(dataset=dataset, **style, **tiny),
        CartoonGANConfig(
            init_kimg=0,
            flattened="data/none",
            vgg_layer="conv1_1",
            photos=dataset,
            cartoons=dataset,
            smoothed=copy,
            **narrow,
        ),
        StarGANConfig(dataset=dataset, **narrow),
    ]
    results = []
    for trainer in map(create_trainer, configs):
        state, scalars = to_numpy(StepRunner(trainer).run_step(to_device(trainer.init_state()), 0))
        results += [state["g"]["square"], state["d"]["square"], *scalars.values()]
    try:
        return framework.count, results, check_batch_divisible(3)
    except UserError as error:
        return framework.count, results, str(error)


def test_two_devices_take_the_step_of_one(make_dataset):
    dataset = make_dataset(classes=("a", "b"))
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "KERAS_BACKEND": keras.backend.backend()}
    command = [sys.executable, "-c", ON_TWO_DEVICES, dataset]
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as process:
        _, expected, _ = run_first_steps(dataset)
        count, actual, refusal = pickle.load(process.stdout)
    assert count == 2
    assert "2 devices cannot split a batch of 3" in refusal
    for actual_value, expected_value in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_value, expected_value, rtol=0, atol=1e-3 * np.abs(expected_value).max())


def test_running_out_of_memory_names_the_setting():
    too_much = compile_function(lambda x: ops.tile(x, (2**25, 2**25)))
    with pytest.raises(SystemExit, match="Lower `batch`"), exit_on_user_error():
        np.asarray(too_much(np.ones((1, 1), np.float32)))
