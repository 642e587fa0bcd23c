"""PNG, JPEG, BMP, WebP, GIF, AVIF and HEIC, through Pillow. An animation is a stack."""

import io
import threading
import warnings
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from freqseg.errors import FreqsegError
from freqseg.images.filenames import get_image_extension, get_image_stem
from freqseg.images.formats import MASK_METADATA_KEY, read_leading_bytes
from freqseg.images.geometry import apply_orientation, orient_pair
from freqseg.images.pixels import drop_alpha
from freqseg.images.readers.base import MAX_PIXELS, ImageHeader, ImageReader, check_image_size

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "PPM", "AVIF")
_ANIMATED_FORMATS = ("PNG", "WEBP", "GIF", "AVIF")
_LOSSY_FORMATS = ("JPEG", "MPO", "AVIF", "HEIF")
_GREY_MODES = ("1", "L", "LA", "I", "F", "I;16", "I;16B", "I;16L")
# The IHDR bit depth and colour type of 16-bit RGB, grey with alpha, and RGBA.
_DEEP_PNG_TYPES = (b"\x10\x02", b"\x10\x04", b"\x10\x06")

# Pillow's limit is below MAX_PIXELS, which check_image_size enforces.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS)


class PillowReader(ImageReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lock = threading.Lock()
        self._magic = read_leading_bytes(path)
        with self._open_image(path) as image:
            is_animated = image.format in _ANIMATED_FORMATS
            frame_count = getattr(image, "n_frames", 1) if is_animated else 1
            check_image_size(path, image.height, image.width, frame_count)
            # The PNG plugin's getexif decodes the whole image, to look for tags after it.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            # Pillow keeps only the high byte of these, which is black for 12-bit data.
            self._is_deep_png = (
                image.format == "PNG" and self._magic[24:26] in _DEEP_PNG_TYPES and frame_count == 1
            )
            is_grey = image.mode in _GREY_MODES or (self._is_deep_png and self._magic[25] == 4)
            self.header = ImageHeader(
                "stack" if frame_count > 1 else "still",
                *orient_pair((image.height, image.width), orientation),
                channel_count=1 if is_grey else 3,
                frames=frame_count,
                group=get_image_stem(path) if frame_count > 1 else None,
                orientation=orientation,
                is_8bit=not self._is_deep_png and image.mode[0] not in "1IF",
            )
            self.is_lossy = image.format in _LOSSY_FORMATS
            # Each frame of an animation may have its own palette.
            self._is_indexed = image.mode in ("P", "PA") and frame_count == 1
            if label_type := image.info.get(MASK_METADATA_KEY):
                self.has_exact_labels, self.is_instance_mask = True, label_type == "instances"

    def read_values(self, frame: int) -> np.ndarray:
        return self._decode_frame(frame, "P" if self._is_indexed else "RGB")

    def read_source(self, frame: int, region: object = None, level: int = 0) -> np.ndarray:
        return drop_alpha(self._decode_frame(frame, "RGB"))

    def read_palette(self) -> np.ndarray | None:
        if not self._is_indexed:
            return None
        with self._open_image(self.path) as image:
            colours = np.array(image.getpalette("RGB"), np.uint8).reshape(-1, 3)
            transparency = image.info.get("transparency")
        # A transparent entry is background, whatever its colour.
        if isinstance(transparency, bytes):
            colours[np.flatnonzero(np.frombuffer(transparency, np.uint8)[: len(colours)] == 0)] = 0
        elif isinstance(transparency, int) and transparency < len(colours):
            colours[transparency] = 0
        return colours

    @cached_property
    def _animation(self) -> Image.Image:
        """Stays open, because each frame is decoded on top of the previous one."""
        return self._open_image(io.BytesIO(self.path.read_bytes()))

    def _decode_frame(self, frame: int, fallback_mode: str) -> np.ndarray:
        if self._is_deep_png:
            import imagecodecs  # Slow to import, and no other Pillow format needs it.

            values = imagecodecs.png_decode(self.path.read_bytes())
        elif self.header.frames > 1:
            with self._lock:
                self._animation.seek(frame)
                image = (
                    self._animation.convert("RGBA") if self.header.is_colour else self._animation
                )
                values = np.array(image)
        else:
            with self._open_image(self.path) as image:
                image.info.pop("transparency", None)
                is_direct = image.mode in (*_GREY_MODES, "RGB", "RGBA", fallback_mode)
                values = np.array(image if is_direct else image.convert(fallback_mode))
        return apply_orientation(values, self.header.orientation)

    def _open_image(self, file: Path | io.BytesIO) -> Image.Image:
        formats: tuple[str, ...] = _FORMATS
        if self._magic[4:8] == b"ftyp":
            import pi_heif  # Loads libheif, which only ISO base media files need.

            pi_heif.register_heif_opener()
            formats += ("HEIF",)
        try:
            return Image.open(file, formats=formats)
        except UnidentifiedImageError:
            if extension := get_image_extension(self.path):
                raise FreqsegError(f"{self.path}: not a valid {extension} file") from None
            cause = f"unsupported file format {self.path.suffix}".strip()
            raise FreqsegError(f"{self.path}: {cause}") from None
        except Image.DecompressionBombError, Image.DecompressionBombWarning:
            limit = f"the limit of {MAX_PIXELS // 10**6} megapixels per image"
            raise FreqsegError(f"{self.path}: its header declares a size over {limit}") from None


# The size is reported by check_image_size, in one line.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
