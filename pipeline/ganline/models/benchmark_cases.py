"""What `ganline benchmark` trains for each kind: the published size, and the smallest one that runs the same code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class BenchmarkCase:
    """A run on random images. Its settings must put step 0 in the main phase of training.

    Attributes:
        size: The side of the images.
        settings: The run's settings, apart from its inputs.
        tiny_size: Replaces `size` in the tiny run.
        tiny_settings: Override `settings` in the tiny run.
        input_models: By config field, the benchmark name of an untrained model that the run reads.
        input_builders: By config field, a function (the paths of those models, output path) that writes a dataset
            in place of random images, as "module:name".
    """

    size: int
    settings: Mapping[str, Any]
    tiny_size: int
    tiny_settings: Mapping[str, Any]
    input_models: Mapping[str, str] = field(default_factory=dict)
    input_builders: Mapping[str, str] = field(default_factory=dict)


# By kind, then by the name that `ganline benchmark` takes. A further case covers a recipe with other networks.
CASES = {
    "stylegan2": {
        "stylegan2": BenchmarkCase(256, {"recipe": "long"}, 16, {"batch": 2, "channel_base": 64, "w_dim": 8}),
    },
    "cartoongan": {
        "cartoongan": BenchmarkCase(
            256,
            {"recipe": "vgg", "flattened": "data/none", "init_kimg": 0, "vgg": "vgg19", "vgg_layer": "conv4_4"},
            16,
            {"batch": 2, "width": 4, "blocks": 1, "vgg_layer": "conv2_1"},
        ),
        "cartoongan-flat": BenchmarkCase(
            256, {"recipe": "flat", "init_kimg": 0}, 32, {"batch": 2, "width": 4, "blocks": 2}
        ),
    },
    "stargan": {
        "stargan": BenchmarkCase(128, {"recipe": "long"}, 16, {"batch": 2, "width": 4, "blocks": 1}),
        "stargan-diffusion": BenchmarkCase(48, {"recipe": "diffusion"}, 16, {"batch": 2, "width": 8}),
    },
    "encoder": {
        "encoder": BenchmarkCase(
            128,
            {"w_kimg": 0},
            16,
            {"batch": 2, "network": "resnet18", "input_size": 64},
            input_models={"generator": "stylegan2"},
            input_builders={"pairs": "ganline.models.encoder.benchmark:write_pairs"},
        ),
    },
    "cyclegan": {"cyclegan": BenchmarkCase(256, {}, 32, {"batch": 2, "width": 4, "blocks": 1, "pool_size": 2})},
    "discogan": {"discogan": BenchmarkCase(64, {}, 32, {"batch": 4, "width": 4})},
}
