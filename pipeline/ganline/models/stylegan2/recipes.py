"""The values of StyleGAN2's `auto` settings.

A float setting gets a float, so that writing out a resolved value gives the same checkpoint key.
"""

from collections.abc import Sequence
from typing import Any

SHORT_RUN_KIMG = 300
NARROW_CHANNELS = 128  # the fast settings were tuned on narrow networks, and SOAP's cost is cubic in the width
EPOCHS_WITHOUT_AUGMENTATION = 500  # augmentation slows the start, and helps only once the discriminator overfits
WARM_START_KIMG, WARM_START_EPOCHS = 3.0, 2
FEATURE_START_KIMG = 9.0
# Later on, the regression on codes pulls samples towards the mean, and over many epochs it would copy the images.
CODE_KIMG, CODE_EPOCHS = 15.0, 50


def _get_fast_values(config: Any, image_count: int, adds_blocks: bool) -> dict[str, Any]:
    """No value depends on `kimg`, so that raising it extends a run."""
    values = {
        "optimizer": "soap",
        "learning_rate": 0.025,
        "discriminator_scale": 0.5,
        "reuse_fakes": config.accumulate == 1,
        "feature_weight": 0.12,
        "path_length_weight": 0.0,
        "style_mixing": 0.0,
    }
    if config.init_from:  # the parent's latents do not match the codes, and it is already diverse
        return values | {"learning_rate": 0.02 if adds_blocks else 0.01}
    return values | {
        "linear_mapping": True,
        "mapping_speed": 10.0,
        "warm_start_kimg": min(WARM_START_KIMG, WARM_START_EPOCHS * image_count / 1000),
        "code_weight": 10.0,
        "feature_start_kimg": FEATURE_START_KIMG,
    }


def get_recipe_values(config: Any, size: int, image_count: int, parent_widths: Sequence[int] = ()) -> dict[str, Any]:
    """Return a value for every `auto` setting of a `StyleGAN2Config`.

    Args:
        config: The unresolved config.
        size: The side of the training images.
        image_count: The size of the dataset.
        parent_widths: The channels of `init_from` at 4², 8² and so on, if they are known.
    """
    parent_width = max(parent_widths, default=0)
    is_short = config.recipe == "short" or (
        config.recipe == "auto" and config.kimg <= SHORT_RUN_KIMG and parent_width <= NARROW_CHANNELS
    )
    batch = min(4096 // size, 8 if is_short else 32) if config.batch == "auto" else config.batch
    values: dict[str, Any] = {
        "recipe": "long",
        "batch": batch,
        "channel_base": 16384 if size < 512 else 32768,
        "channel_max": 512,
        "w_dim": 512,
        "optimizer": "adam",
        "learning_rate": 0.0025,
        "r1_gamma": 0.0002 * size**2 / batch,
        "path_length_weight": 2.0,
        "style_mixing": 0.9,
        "ema_kimg": batch * 10 / 32,
        "augment": "ada",
        # A discriminator overfits a small dataset sooner than NVIDIA's 500 kimg would let the strength rise.
        "ada_kimg": float(min(max(image_count / 10, 20), 100 if config.init_from else 500)),
        "code_kimg": min(CODE_KIMG, CODE_EPOCHS * image_count / 1000),
        **dict.fromkeys(("discriminator_scale", "mapping_speed"), 1.0),
        **dict.fromkeys(("linear_mapping", "reuse_fakes"), False),
        **dict.fromkeys(("warm_start_kimg", "code_weight", "feature_weight", "feature_start_kimg"), 0.0),
    }
    if not is_short:
        return values
    channels = min(max(2 * size, 64), NARROW_CHANNELS) if config.channel_max == "auto" else config.channel_max
    values |= {"recipe": "short", "channel_base": 32 * size, "channel_max": channels, "w_dim": channels}
    if (parent_width or channels) <= NARROW_CHANNELS:
        values |= _get_fast_values(config, image_count, adds_blocks=4 <= 2 << len(parent_widths) < size)
        values["r1_gamma"] = max(0.0005 * size**2, values["r1_gamma"])
    if config.kimg * 1000 <= EPOCHS_WITHOUT_AUGMENTATION * image_count:
        values["augment"] = "none"
    return values
