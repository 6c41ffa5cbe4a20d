"""Pillow's global settings for decoding, which are in force only while an image is being decoded."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from PIL import Image, TiffImagePlugin

MAX_PIXELS = 300_000_000  # phone cameras produce up to 200 million; Pillow's default refuses 179 million
# Pillow unpacks 12-bit grayscale, but registers only its little-endian BlackIsZero form.
TIFF_MODES: dict[Any, tuple[str, str]] = {
    (byte_order, photometric, (1,), 1, (12,), ()): ("I;16", "I;12")
    for byte_order in (TiffImagePlugin.II, TiffImagePlugin.MM)
    for photometric in (0, 1)
}
TIFF_MODES.update(TiffImagePlugin.OPEN_INFO)

_lock = threading.Lock()
_restore_stack = ExitStack()
_user_count = 0


def _apply_settings() -> None:
    _restore_stack.enter_context(warnings.catch_warnings())
    # These report damaged metadata, which does not affect the pixels.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
    for module, name, value in (
        (Image, "MAX_IMAGE_PIXELS", MAX_PIXELS * 2),  # so that the caller's check comes first
        (TiffImagePlugin, "OPEN_INFO", TIFF_MODES),
    ):
        _restore_stack.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, value)


@contextmanager
def override_pillow_settings() -> Iterator[None]:
    """Apply the settings for the block. Among threads, the first to enter applies and the last restores."""
    global _user_count
    with _lock:
        if not _user_count:
            _apply_settings()
        _user_count += 1
    try:
        yield
    finally:
        with _lock:
            _user_count -= 1
            if not _user_count:
                _restore_stack.close()
