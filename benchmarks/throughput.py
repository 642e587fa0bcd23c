"""Batch throughput, against the slower of bare decoding and the bare network.

Usage: python benchmarks/throughput.py [MODEL] [--count N] [--device D]
"""

import argparse
import math
import shutil
import statistics
import tempfile
from pathlib import Path

import av
import numpy as np
import tifffile
from PIL import Image
from skimage.data import immunohistochemistry
from timing import measure_median_seconds

from freqseg.images import close_readers
from freqseg.inference import Model, load_model, segment_files, segment_slide

WIDTH, HEIGHT = 640, 480


def write_inputs(directory: Path, image_count: int) -> None:
    """Write a pan over a micrograph, as JPEG files and as H.264."""
    scene = np.asarray(Image.fromarray(immunohistochemistry()).resize((1024, 1024)))
    (directory / "images").mkdir()
    with av.open(directory / "video.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = WIDTH, HEIGHT
        for index in range(image_count):
            offset = 3 * index % 380
            pixels = np.ascontiguousarray(scene[offset : offset + HEIGHT, offset : offset + WIDTH])
            Image.fromarray(pixels).save(directory / "images" / f"{index}.jpg", quality=90)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def write_slide(path: Path, model: Model, min_tile_count: int) -> int:
    """Write a square slide at the model's scale, all tissue. Return its number of tiles."""
    preprocessing, tiles_per_side = model.card.preprocessing, math.ceil(min_tile_count**0.5)
    side = preprocessing.size * (tiles_per_side + 1) // 2
    pixels = np.tile(immunohistochemistry(), (side // 512 + 1, side // 512 + 1, 1))[:side, :side]
    pixels_per_cm = 1e4 / (preprocessing.microns_per_pixel or 1)
    options = {"resolution": (pixels_per_cm,) * 2, "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path, pixels, tile=(256, 256), compression="jpeg", **options)
    return tiles_per_side**2


def decode_input(path: Path) -> None:
    if path.is_dir():
        for image_path in path.iterdir():
            np.asarray(Image.open(image_path))
        return
    with av.open(path) as container:
        for frame in container.decode(video=0):
            frame.to_ndarray(format="rgb24")


def main(directory: Path, name: str, image_count: int, device: str) -> None:
    write_inputs(directory, image_count)
    model = load_model(name, device)
    size = model.card.preprocessing.size
    batch = np.random.default_rng(0).integers(0, 256, (model.batch_size, size, size, 3), np.uint8)
    tile_count = write_slide(directory / "slide.tif", model, image_count)

    def run_network(pass_count: int = image_count) -> None:
        for _ in range(pass_count // model.batch_size):
            model.backend.predict(batch)

    def run_batch(path: Path) -> None:
        shutil.rmtree(directory / "out", ignore_errors=True)
        close_readers()
        assert segment_files(model, [path], directory / "out").written

    run_network(2 * model.batch_size)
    segment_files(model, [directory / "images" / "0.jpg"], directory / "warm")
    inputs = {"directory": directory / "images", "video": directory / "video.mp4"}

    def run_slide() -> None:
        shutil.rmtree(directory / "out", ignore_errors=True)
        close_readers()
        segment_slide(model, directory / "slide.tif", directory / "out" / "slide.ome.zarr")

    jobs = {"network": run_network, "slide": run_slide}
    for kind, path in inputs.items():
        jobs[f"decode {kind}"] = lambda path=path: decode_input(path)
        jobs[kind] = lambda path=path: run_batch(path)
    # Interleaved, so that changes in system load affect all jobs equally.
    rounds = [
        {job_name: measure_median_seconds(job, 1, 0) for job_name, job in jobs.items()}
        for _ in range(3)
    ]
    rate = {
        job_name: image_count / statistics.median(timings[job_name] for timings in rounds)
        for job_name in jobs
    }
    print(f"{model.card.name} on {model.device_name}, in batches of {model.batch_size}")
    tile_rate = rate["slide"] * tile_count / image_count
    print(
        f"{image_count} images of {WIDTH} x {HEIGHT}; the bare network runs {rate['network']:.1f}/s"
    )
    for kind in inputs:
        efficiency = rate[kind] / min(rate["network"], rate[f"decode {kind}"])
        print(
            f"{kind}: {rate[kind]:.1f}/s, {efficiency:.0%}; "
            f"bare decoding {rate[f'decode {kind}']:.0f}/s"
        )
    print(f"slide: {tile_rate:.1f} tiles/s, {tile_rate / rate['network']:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="fbnet-polyp")
    parser.add_argument("--count", type=int, default=96)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), arguments.model, arguments.count, arguments.device)
