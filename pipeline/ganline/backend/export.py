"""Exporting a network for other programs to run. TensorFlow writes both formats."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ganline.backend.interface import Tensor, bind_variables
from ganline.config.errors import UserError
from ganline.io.files import create_directory_atomically, create_file_atomically

TensorSpec = tuple[tuple[int | None, ...], str]  # the shape, with None for a dynamic axis, and the dtype


class ExportSignature(NamedTuple):
    network: Any  # the Keras layer whose weights `function` reads
    function: Callable[..., Tensor]  # returns float32 images of (n, height, width, channels) in about −1..1
    inputs: dict[str, TensorSpec]


def export_network(signature: ExportSignature, path: Path, file_format: Literal["savedmodel", "onnx"]) -> None:
    import tensorflow as tf  # models import this module on hosts that have only JAX

    network, function, inputs = signature
    specs = [tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in inputs.items()]
    values = [variable.numpy() for variable in network.weights]

    @tf.function(input_signature=specs, autograph=False)
    def serve(*arguments: Tensor) -> dict[str, Tensor]:
        with bind_variables(network.weights, map(tf.constant, values)):
            return {"pictures": function(*arguments)}

    if file_format == "savedmodel":
        module = tf.Module()
        module.serve = serve
        with create_directory_atomically(path) as temp_directory:
            tf.saved_model.save(module, str(temp_directory), signatures=serve)
        return
    if importlib.util.find_spec("tf2onnx") is None:
        raise UserError("--format onnx needs the `onnx` extra. Run `make install EXTRAS=onnx` in the project.")
    import tf2onnx

    with create_file_atomically(path) as temp_path:
        tf2onnx.convert.from_function(serve, specs, opset=17, output_path=str(temp_path))
