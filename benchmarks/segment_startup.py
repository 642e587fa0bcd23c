"""Wall time and peak memory of `freqseg segment` on one image, against the torch backend.

Usage: python benchmarks/segment_startup.py [MODEL]    (Linux or macOS)
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from skimage.data import immunohistochemistry

SELECT_TORCH = """
from freqseg.inference.backends import registry
registry._prefers_onnx = lambda source: False
"""
RUN_COMMAND = "from napari_freqseg.app.command import main; main()"


def measure_process(script: str, model: str, directory: Path) -> tuple[float, float]:
    """Return the seconds and the peak resident megabytes of one run into a new directory."""
    arguments = ["segment", str(directory / "image.png"), "--model", model, "--device", "cpu"]
    arguments += ["--out", tempfile.mkdtemp(dir=directory)]
    start = time.perf_counter()
    pid = os.posix_spawn(sys.executable, [sys.executable, "-c", script, *arguments], os.environ)
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit(f"freqseg segment failed with status {status}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    model = sys.argv[1] if sys.argv[1:] else "fbnet-polyp"
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        Image.fromarray(immunohistochemistry()).save(directory / "image.png")
        scripts = {"default": RUN_COMMAND, "torch": SELECT_TORCH + RUN_COMMAND}
        rounds = [
            {name: measure_process(script, model, directory) for name, script in scripts.items()}
            for _ in range(3)
        ]
    for name in scripts:
        seconds, megabytes = map(
            statistics.median, zip(*(row[name] for row in rounds), strict=True)
        )
        print(f"{name}: {seconds:.2f} s, {megabytes:.0f} MB")
