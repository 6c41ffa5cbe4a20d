"""Import every module of ganline in this process, and print the global state that each one changed, as JSON."""

import importlib
import json
import logging
import os
import pickle
import pkgutil
import random
import signal
import sys

import numpy as np
from PIL import Image, ImageFile, PngImagePlugin, TiffImagePlugin

INTERFACE = "ganline.backend.interface"  # importing it starts the backend


def get_global_state():
    return {
        "frameworks": {"tensorflow", "jax", "keras"} & sys.modules.keys(),
        "numpy random state": pickle.dumps(np.random.get_state()),
        "numpy error handling": np.geterr(),
        "python random state": random.getstate(),
        "pillow settings": (
            *(Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK),
            *(len(TiffImagePlugin.OPEN_INFO), "HEIF" in Image.OPEN),
        ),
        "root logger": (logging.root.level, list(logging.root.handlers)),
        "signal handlers": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        **{f"environment variable {name}": value for name, value in os.environ.items()},
    }


def iterate_module_names():
    yield "ganline"
    for module in pkgutil.walk_packages(sys.modules["ganline"].__path__, "ganline."):
        if not module.name.endswith(("interface", "_backend")):
            yield module.name


if __name__ == "__main__":
    # Their own imports set LD_LIBRARY_PATH and CRC32C_SW_MODE and consume random numbers, which ganline
    # cannot prevent.
    for library in ("cv2", "tensorboardX", "gradio"):
        importlib.import_module(library)
    sys.modules[INTERFACE] = None
    report = {"changes": {}, "imported": [], "network_modules": []}
    for name in iterate_module_names():
        before = get_global_state()
        try:
            importlib.import_module(name)
            report["imported"].append(name)
        except ModuleNotFoundError as error:
            if error.name != INTERFACE:
                raise
            report["network_modules"].append(name)
        after = get_global_state()
        if changed := sorted(key for key in before | after if before.get(key) != after.get(key)):
            report["changes"][name] = changed
    print(json.dumps(report))
