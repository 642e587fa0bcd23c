"""Which pixel spacing applies to an image, and the common unit of a batch's distances."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import Spacing
from freqseg.metrics import resolve_pixel_size
from freqseg.tables import FileTable, read_spacing_table, spacings_beside

type SpacingOption = float | Spacing | str | Path | None
"""Millimetres per pixel as one number or as row and column ("0.3,0.2"), or a table's path."""

_ASPECT_RATIO_TOLERANCE = 0.01


class SpacingResolver:
    """The precedence of spacings, for a directory and a study alike.

    1. The user's `option`.
    2. The spacing in the image file.
    3. A table that lies with `dataset_directory`. It may describe resized copies of the images,
       so it never overrides a file's spacing.
    """

    def __init__(self, option: SpacingOption = None, dataset_directory: Path | None = None) -> None:
        self._dataset_directory = dataset_directory
        self._user_table: FileTable[Spacing] | None = None
        self._user_values: list[float] = []
        if isinstance(option, str | Path) and Path(option).is_file():
            self._user_table = read_spacing_table(Path(option))
        elif option is not None:
            self._user_values = _parse_spacing_values(option)

    @cached_property
    def dataset_table(self) -> FileTable[Spacing] | None:
        return spacings_beside(self._dataset_directory) if self._dataset_directory else None

    def find_user_spacing(self, path: Path) -> Spacing | None:
        """Return the spacing that the user's option gives the file `path`."""
        if self._user_table:
            return self._user_table.find_value(path)
        return (self._user_values[0], self._user_values[-1]) if self._user_values else None

    def resolve_spacing(
        self,
        image_path: Path,
        file_spacing: Spacing | None,
        file_source: str = "",
        *,
        mask_path: Path | None = None,
        pixel_aspect_ratio: float = 1.0,
    ) -> tuple[Spacing | None, str]:
        """Return (row_mm, column_mm) and its source for display, or None and the reason.

        `file_spacing`, `file_source` and `pixel_aspect_ratio` are from the image's header. Tables
        may name `image_path` or `mask_path`. A single pixel size does not say which axis of
        non-square pixels it describes: from the user it raises, and from a dataset table it is
        not applied.
        """
        paths = [image_path, mask_path] if mask_path else [image_path]
        needs_two_values = file_spacing is None and not math.isclose(
            pixel_aspect_ratio, 1, rel_tol=_ASPECT_RATIO_TOLERANCE
        )
        conflict = f"gives one pixel size, but the pixel aspect ratio is {pixel_aspect_ratio:.3g}"
        if spacing := _find_first_spacing(self.find_user_spacing, paths):
            table = self._user_table
            if needs_two_values and spacing[0] == spacing[1] and len(self._user_values) != 2:
                raise FreqsegError(f"{image_path}: spacing {conflict}; give ROW_MM,COLUMN_MM")
            return spacing, f"the table {table.path.name}" if table else "the pixel size given"
        table = self.dataset_table if file_spacing is None else None
        if table and (spacing := _find_first_spacing(table.find_value, paths)):
            source = f"the table {table.path.name}"
            if needs_two_values and spacing[0] == spacing[1]:
                return None, f"{source} {conflict}"
            return spacing, source
        return file_spacing, file_source


def select_common_unit(
    names: Sequence[str], spacings: Sequence[Spacing | None], is_mm_requested: bool
) -> tuple[Sequence[Spacing | None], str, list[str]]:
    """Return the spacings to use, their unit, and a message if the unit falls back to pixels.

    A mean over millimetres and pixels is meaningless, so one case without a spacing puts all
    cases in pixels.
    """
    uncalibrated_names = [
        name for name, spacing in zip(names, spacings, strict=True) if spacing is None
    ]
    if names and not uncalibrated_names:
        return spacings, "mm", []
    messages = []
    if uncalibrated_names and (is_mm_requested or len(uncalibrated_names) < len(names)):
        messages.append(
            f"Distances are in pixels: {len(uncalibrated_names)} of {len(names)} images "
            f"have no spacing, such as {uncalibrated_names[0]}."
        )
    return [None] * len(names), "px", messages


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise FreqsegError(f"tolerance must be finite and >= 0, got {tolerance}")


def _parse_spacing_values(option: float | Spacing | str | Path) -> list[float]:
    """Return the one or two positive numbers in `option`."""
    if isinstance(option, str | Path):
        try:
            values = [float(text) for text in str(option).split(",")]
        except ValueError:
            raise FreqsegError(f"{option}: neither a table nor a number of millimetres") from None
    else:
        values = list(option) if isinstance(option, tuple | list) else [option]
    if len(values) not in (1, 2):
        raise FreqsegError(
            f"spacing must be one number, or two for rows and columns, got {len(values)}: {option}"
        )
    return list(resolve_pixel_size((values[0], values[-1])))[: len(values)]


def _find_first_spacing(
    find_spacing: Callable[[Path], Spacing | None], paths: Sequence[Path]
) -> Spacing | None:
    return next(filter(None, map(find_spacing, paths)), None)
