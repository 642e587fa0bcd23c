"""Generated videos and slides with known content."""

from fractions import Fraction

import av
import cv2
import numpy as np
import tifffile


def create_numbered_frame(number, shape=(48, 96)):
    """Return an RGB frame whose twelve vertical bars encode `number` in binary."""
    bits = (number >> np.arange(12) & 1) * 200 + 25
    return np.tile(np.repeat(bits, shape[1] // 12)[None, :, None], (shape[0], 1, 3)).astype(
        np.uint8
    )


def decode_frame_number(pixels):
    bars = pixels.mean(axis=(0, 2)).reshape(12, -1).mean(axis=1)
    return int((bars > 125) @ (1 << np.arange(12)))


def write_video(path, frames, codec="libx264", times_ms=None, options=None, **container_options):
    with av.open(path, "w", **container_options) as container:
        stream = container.add_stream(codec, rate=25, options=options or {"g": "12"})
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.thread_count = 1
        if times_ms is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, pixels in enumerate(frames):
            if number == 0:
                stream.cctx.height, stream.cctx.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = number if times_ms is None else int(times_ms[number])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def create_tissue_image(shape, seed=0, radius=14):
    """Return (RGB uint8 image, boolean mask) of a grid of ellipses like `create_blob`'s."""
    generator = np.random.default_rng(seed)
    texture = generator.integers(
        10, 110, (*(side * 3 // radius + 2 for side in shape), 3), np.uint8
    )
    pixels = cv2.resize(texture, shape[::-1], interpolation=cv2.INTER_CUBIC)
    mask = np.zeros(shape, np.uint8)
    for row in range(2 * radius, shape[0], 4 * radius):
        for column in range(2 * radius, shape[1], 4 * radius):
            centre = (np.array([column, row]) + generator.uniform(-0.7, 0.7, 2) * radius).astype(
                int
            )
            axes = (generator.uniform(0.75, 1.1, 2) * radius).astype(int)
            cv2.ellipse(mask, centre.tolist(), axes.tolist(), 0, 0, 360, 1, -1)
    pixels[mask > 0] += np.array([120, 90, 60], np.uint8)
    return pixels, mask > 0


def write_slide(path, pixels, microns=0.5, levels=3):
    """Write a pyramidal OME-TIFF with a downsampling factor of 2 per level."""
    sizes = {"PhysicalSizeX": microns, "PhysicalSizeY": microns} if microns else {}
    options = {"tile": (128, 128), "photometric": "rgb"}
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(pixels, subifds=levels - 1, metadata={"axes": "YXS", **sizes}, **options)
        for _ in range(1, levels):
            level_size = (pixels.shape[1] // 2, pixels.shape[0] // 2)
            pixels = cv2.resize(pixels, level_size, interpolation=cv2.INTER_AREA)
            writer.write(pixels, subfiletype=1, **options)
    return path
