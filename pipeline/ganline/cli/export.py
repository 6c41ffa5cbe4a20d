"""`ganline export`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from ganline.cli.options import ModelDirectory, start_backend_for_model
from ganline.io.files import require_unused_path


def run_command(
    model_directory: ModelDirectory,
    output_path: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    file_format: Annotated[Literal["savedmodel", "onnx", "pytorch"], Parameter(name="--format")],
    input_name: Annotated[Literal["z", "w"], Parameter(name="--input")] = "z",
) -> None:
    """Export a model's generator as a TensorFlow SavedModel, an ONNX file or a PyTorch state dict.

    Args:
        output_path: A new directory (savedmodel) or file (onnx, pytorch).
        file_format: The output format. pytorch is for StyleGAN2 and NVIDIA's PyTorch code.
        input_name: The latent space of the input, for a model that generates from latents.
    """
    require_unused_path(output_path)
    if file_format == "pytorch":
        from ganline.models.stylegan2.pytorch_export import export_pytorch

        export_pytorch(model_directory, output_path)
    else:
        runtime = {"backend": "tensorflow", "device": "cpu"}
        model = start_backend_for_model(model_directory, "export", runtime)(model_directory)
        from ganline.backend.export import export_network

        export_network(model.get_export_signature(input_name), output_path, file_format)
    print(f"Wrote {output_path}")
