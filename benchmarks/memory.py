"""Peak memory on a 40,000 x 40,000 slide and a 10,000-frame video, and on a tenth of each.

Usage: python benchmarks/memory.py {slide,video} [MODEL]

The slide is background with one square of tissue, a quarter of its side. Each size runs in a fresh
process; "idle" is that process with the model loaded and run once.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from pathlib import Path

import av
import cv2
import imagecodecs
import numpy as np
import psutil
import tifffile
from skimage.data import immunohistochemistry

TILE_SIZE = 512


def write_slide(path: Path, side: int) -> None:
    """Write a pyramid at 0.5 µm/px. It has few distinct tiles, so it is fast to encode."""
    tissue, background = immunohistochemistry(), np.full((TILE_SIZE, TILE_SIZE, 3), 240, np.uint8)
    with tifffile.TiffWriter(path, bigtiff=True) as writer:
        for step in (1, 4, 16):
            downscaled_tissue = cv2.resize(
                tissue, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA
            )
            mosaic = np.tile(downscaled_tissue, (step, step, 1))
            # The tissue's edges lie on the finest level's tiles, so all levels agree.
            tissue_start, tissue_end = (
                side * eighths // 8 // TILE_SIZE * TILE_SIZE // step for eighths in (3, 5)
            )
            jpeg_by_box: dict[tuple[int, ...], bytes] = {}
            tiles = []
            for top in range(0, side // step, TILE_SIZE):
                for left in range(0, side // step, TILE_SIZE):
                    box = tuple(
                        np.clip(
                            [
                                tissue_start - top,
                                tissue_end - top,
                                tissue_start - left,
                                tissue_end - left,
                            ],
                            0,
                            TILE_SIZE,
                        )
                    )
                    if box not in jpeg_by_box:
                        tile, inside = background.copy(), (slice(*box[:2]), slice(*box[2:]))
                        tile[inside] = mosaic[inside]
                        jpeg_by_box[box] = bytes(imagecodecs.jpeg8_encode(tile, 85))
                    tiles.append(jpeg_by_box[box])
            writer.write(
                iter(tiles),
                shape=(side // step, side // step, 3),
                dtype=np.uint8,
                tile=(TILE_SIZE, TILE_SIZE),
                compression="jpeg",
                photometric="rgb",
                subfiletype=int(step > 1),
                resolution=(20_000 / step,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )


def write_video(path: Path, frame_count: int) -> None:
    """Write 640 x 480 H.264: one encoded clip of 50 frames, repeated."""
    scene = cv2.resize(immunohistochemistry(), (800, 640))
    clip = path.with_name("clip.mp4")
    with av.open(clip, "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"preset": "ultrafast"})
        stream.cctx.width, stream.cctx.height = 640, 480
        for offset in range(0, 100, 2):
            pixels = np.ascontiguousarray(scene[offset : offset + 480, offset : offset + 640])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    with av.open(path, "w") as container:
        for repeat in range(frame_count // 50):
            with av.open(clip) as source:
                if repeat == 0:
                    stream = container.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        packet.pts = packet.dts = packet.pts + repeat * source.streams[0].duration
                        packet.stream = stream
                        container.mux(packet)


def measure_peak_memory(path: Path, model_name: str) -> None:
    from freqseg.images import lazy_levels, lazy_stack, probe
    from freqseg.inference import load_model, segment_files

    model = load_model(model_name)
    model.segment(np.zeros((64, 64), np.uint8))
    process, stop_event = psutil.Process(), threading.Event()
    rss_samples = [process.memory_info().rss]

    def sample_rss() -> None:
        while not stop_event.wait(0.01):
            rss_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_rss, daemon=True).start()
    start, start_cpu = time.perf_counter(), time.process_time()
    header = probe(path)
    np.asarray(lazy_stack(path)[0] if header.frames > 1 else lazy_levels(path)[-1][:1024, :1024])
    open_time, open_cpu_time = time.perf_counter(), time.process_time()
    assert segment_files(model, [path], path.parent / "out", notify=print).written
    stop_event.set()
    decoded_bytes = header.frames * header.height * header.width * 3
    print(
        f"{header.frames} x {header.height} x {header.width} "
        f"({decoded_bytes / 1e6:.0f} MB decoded): "
        f"first view in {open_time - start:.2f} s ({open_cpu_time - start_cpu:.2f} s of CPU), "
        f"segmented in {time.perf_counter() - open_time:.0f} s "
        f"({time.process_time() - open_cpu_time:.0f} s of CPU), "
        f"peak {(max(rss_samples) - rss_samples[0]) / 1e6:.0f} MB "
        f"above the idle {rss_samples[0] / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["slide", "video"])
    parser.add_argument("model", nargs="?", default="fbnet-gland")
    arguments = parser.parse_args()
    is_slide = arguments.kind == "slide"
    for size in (12_640, 40_000) if is_slide else (1_000, 10_000):
        with tempfile.TemporaryDirectory() as temporary_directory:
            path = Path(temporary_directory) / ("slide.tif" if is_slide else "video.mp4")
            (write_slide if is_slide else write_video)(path, size)
            context = multiprocessing.get_context("spawn")
            child = context.Process(target=measure_peak_memory, args=(path, arguments.model))
            child.start()
            child.join()
