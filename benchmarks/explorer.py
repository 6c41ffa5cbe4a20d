"""The latency of the explorer's sliders in Chromium: python -m benchmarks.explorer PROJECT [MODEL]

Each sample is the time from a slider's input event until the browser has loaded the new image. To measure the page
under load, run it while a training runs. It starts `ganline serve` itself, and needs Chromium on PATH.
"""

import argparse
import re
import shutil
import socket
import subprocess
import sys

import numpy as np
from playwright.sync_api import expect, sync_playwright

CHROMIUM_FLAGS = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
MOVE_SLIDER = """(slider, value) => new Promise(resolve => {
    const view = document.querySelector("#generate .result"), start = performance.now();
    view.addEventListener("load", () => resolve(performance.now() - start), {capture: true, once: true});
    slider.value = value;
    slider.dispatchEvent(new Event("input", {bubbles: true}));
})"""


def measure_latencies(url: str, sample_count: int) -> list[float]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS).new_page()
        page.goto(url)
        expect(page.locator("#generate .command textarea")).to_have_value(re.compile("--seeds"), timeout=300_000)
        expect(page.locator("#generate .second img")).to_be_visible(timeout=300_000)
        slider, latencies = page.locator("#generate").get_by_label("range slider for Direction 0"), []
        for index in range(sample_count):
            page.wait_for_timeout(300)
            latencies.append(slider.evaluate(MOVE_SLIDER, (index % 30 + 1) / 10))
        return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project_directory")
    parser.add_argument("models", nargs="*")
    parser.add_argument("--samples", type=int, default=30)
    args = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-c",
        "from ganline.cli.main import main; main()",
        "serve",
        *args.models,
        f"--port={port}",
    ]
    with subprocess.Popen(command, cwd=args.project_directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (server.stdout and server.stdout.readline()):
                sys.exit("`ganline serve` did not start.")
            latencies = measure_latencies(f"http://127.0.0.1:{port}", args.samples)
        finally:
            server.terminate()
    median, high, highest = np.percentile(latencies, [50, 90, 100])
    print(f"slider to image: median {median:.0f} ms, 90th percentile {high:.0f} ms, maximum {highest:.0f} ms")


if __name__ == "__main__":
    main()
