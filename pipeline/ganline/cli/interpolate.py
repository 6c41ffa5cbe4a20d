"""`ganline interpolate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from tqdm import tqdm

from ganline.cli.latents import ClassFlag, LatentsFlag, PsiFlag, SeedsFlag, select_latents
from ganline.cli.options import NO_FLAGS, Integer, ModelDirectory, RuntimeFlags, start_backend_for_model
from ganline.config.errors import UserError
from ganline.io.files import require_unused_path


def run_command(
    model_directory: ModelDirectory,
    /,
    *,
    output_path: Annotated[Path, Parameter(name="--out", metavar="FILE")],
    seeds: SeedsFlag = "0-7",
    latents: LatentsFlag = None,
    class_name: ClassFlag = None,
    psi: PsiFlag = 1.0,
    frames: Integer = 50,
    fps: Integer = 25,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Generate a looping video through several latents.

    Args:
        output_path: A new .mp4 or .gif file.
        frames: Number of frames from one latent to the next, 1 to 10000.
        fps: Frames per second, 1 to 60.
    """
    if output_path.suffix.lower() not in (".mp4", ".gif"):
        raise UserError(f"--out must end in .mp4 or .gif, and {output_path} does not.")
    if not (1 <= frames <= 10_000 and 1 <= fps <= 60):
        raise UserError("--frames must be 1 to 10000, and --fps 1 to 60.")
    require_unused_path(output_path)
    model = start_backend_for_model(model_directory, "generate", runtime)(model_directory).select_class(class_name)
    from ganline.io.video_writer import write_animation
    from ganline.models.stylegan2.mixing import generate_loop_segments

    keyframes = model.truncate(select_latents(model, seeds, latents), psi)  # first, as each class has its own average
    images = (image for segment in generate_loop_segments(keyframes, frames) for image in model.draw(segment))
    write_animation(output_path, iter(tqdm(images, total=len(keyframes) * frames, unit="img", disable=None)), fps)
    print(f"Wrote {output_path}")
