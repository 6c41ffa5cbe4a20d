"""What a GPU runs, on the CPU: every model's updates compiled by XLA in bfloat16, and the export of the result."""

import numpy as np
import pytest

import ganline
from ganline.backend.export import export_network
from ganline.backend.interface import framework, to_device, to_numpy
from ganline.benchmark.inputs import create_benchmark_trainer
from ganline.benchmark.throughput import count_cycle_steps
from ganline.models.registry import list_benchmarks
from ganline.training.checkpoints import ExportedModel, flatten_state
from ganline.training.runner import StepRunner

pytestmark = pytest.mark.both_backends


def check_export(model_directory, path, monkeypatch):
    import tensorflow as tf

    signature = ganline.load_model(model_directory).get_export_signature()
    export_network(signature, path, "savedmodel")
    inputs = {
        name: np.random.default_rng(0).uniform(-1, 1, [2, *(side or 32 for side in shape[1:])]).astype(dtype)
        for name, (shape, dtype) in signature.inputs.items()
    }
    actual = tf.saved_model.load(str(path)).signatures["serving_default"](**to_device(inputs))["pictures"]
    monkeypatch.setattr(framework, "xla", False)
    np.testing.assert_allclose(actual, signature.function(*to_device(list(inputs.values()))), atol=1e-4)


@pytest.mark.parametrize("case_name", list_benchmarks())
def test_model_trains_and_exports_with_xla_and_bfloat16(case_name, tmp_path, monkeypatch):
    monkeypatch.setattr(framework, "xla", True)
    spec, _ = list_benchmarks()[case_name]
    trainer = create_benchmark_trainer(case_name, tmp_path, is_tiny=True, precision="bfloat16")
    assert trainer.dtype == "mixed_bfloat16"
    runner, state = StepRunner(trainer), to_device(initial := trainer.init_state())
    for step in range(count_cycle_steps(trainer) + 1):  # a head of zeros gives the first step few gradients
        state, scalars = runner.run_step(state, step)
        assert np.isfinite(list(to_numpy(scalars).values())).all()
    before, after = flatten_state(initial), flatten_state(state := to_numpy(state))
    for name, array in after.items():
        assert array.dtype == before[name].dtype and np.isfinite(array).all(), name
        assert not name.endswith("/weights") or np.mean(array != before[name]) > 0.5, name
    if "export" in spec.capabilities and framework.name == "tensorflow":  # only TensorFlow writes exports
        ExportedModel(trainer.get_metadata(spec.kind), trainer.export_weights(state), {}).save(tmp_path / "model")
        check_export(tmp_path / "model", tmp_path / "export", monkeypatch)
