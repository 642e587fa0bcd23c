"""List the image and mask files among the user's paths, and the files that are skipped."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import filenames, formats
from freqseg.images.filenames import get_image_extension, get_image_stem
from freqseg.images.formats import is_zarr_directory
from freqseg.images.readers import dicom_series
from freqseg.tabular import TABLE_EXTENSIONS

_SYSTEM_NAMES = {
    *("__macosx", "$recycle.bin", "system volume information", "@eadir", "__pycache__"),
    *("thumbs.db", "desktop.ini"),
}
_METADATA_NAMES = {
    "labelmap.txt",
    "class_names.txt",
    "label_colors.txt",
    "dataset.json",
    "classes.json",
}
# ISIC's superpixel maps, and the renderings that Cityscapes, Cellpose and labelme write.
_PREVIEW_PATTERN = re.compile(
    r"(_superpixels|_gt(Fine|Coarse)_(color|labelTrainIds|instanceTrainIds)"
    r"|_(cp_output|flows|dP|cellprob)(_cp_masks)?|_outlines_cp_masks|^label_viz)$"
)
LABEL_STUDIO_BRUSH_PATTERN = re.compile(
    r"task-\d+-annotation-(?P<id>\d+)-by-[^-]*-[^-]+-(?P<class_name>.+)-\d+\.png"
)
_PREVIEW_DIRECTORY_PATTERN = re.compile(r"(Segmentation(Class|Object)|Annotations)?Visualization")


@dataclass(frozen=True)
class SkippedFile:
    path: Path
    reason: str
    is_image: bool = False
    """Whether the file holds an image that cannot be read, so a case is missing."""

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """Return the files among `paths`, and the images (not masks) in and below the directories.

    A directory that holds only masks gives those.
    """
    images_by_absolute_path: dict[str, Path] = {}
    for path in map(Path, paths):
        images, masks = separate_masks(path, list_image_files(path))
        for image in images or masks:
            images_by_absolute_path.setdefault(os.path.normpath(image.absolute()), image)
    return list(images_by_absolute_path.values())


def find_skipped_files(paths: Iterable[str | Path]) -> list[SkippedFile]:
    """Return the files below the directories `paths` that are listed as neither image nor mask.

    Hidden and system files, and the data files of a listed image, are not included.
    """
    return list(dict.fromkeys(file for path in paths for file in _scan_path(Path(path))[1]))


def list_image_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or the images and masks in and below a directory.

    They are in natural order, except that the files of a DICOM series are in slice order.
    """
    return _scan_path(path)[0]


def separate_masks(root: Path, paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the images and the masks among `paths`, which are below `root`."""
    stems = {filenames.normalize_name(get_image_stem(path)) for path in paths}
    stems |= {filenames.strip_image_affix(stem) for stem in stems}
    # A DICOM series' mask is named after its directory, or has no case name.
    dicom_directories = {
        path.parent for path in paths if filenames.has_dicom_name_or_signature(path)
    }
    series_names = {
        name for path in dicom_directories for name in ("", filenames.normalize_name(path.name))
    }
    images: list[Path] = []
    masks: list[Path] = []
    for path in paths:
        stem = get_image_stem(path)
        case_name = filenames.strip_mask_affix(stem) if filenames.get_mask_affix(stem) else None
        is_volume = get_image_extension(path) in formats.VOLUME_EXTENSIONS
        has_image = case_name in stems or (is_volume and case_name in series_names)
        is_mask = has_image or _is_in_mask_directory(root, path) or _is_declared_mask(path)
        (masks if is_mask else images).append(path)
    return images, masks


def locate_slice(path: Path) -> tuple[Path, int] | None:
    """Return the stack path and the frame of the file `path`, if it is a slice of a series."""
    if not (filenames.has_dicom_name_or_signature(path) and path.is_file()):
        return None
    series = dicom_series.find_dicom_series(path)
    if series is None or series.stack_path is None:
        return None
    return series.stack_path, series.indices_by_name[path.name]


def find_stack_path(path: Path) -> Path:
    """Return the stack path of the series that the file `path` is a slice of, else `path`."""
    position = locate_slice(path)
    return position[0] if position else path


def list_zarr_label_images(path: Path) -> list[Path]:
    """Return the label images inside the OME-Zarr image `path`."""
    return sorted(filter(_is_declared_mask, (path / "labels").glob("*/")))


def _scan_path(path: Path) -> tuple[list[Path], list[SkippedFile]]:
    if not path.exists():
        raise FreqsegError(f"{path}: no such file or directory")
    if not path.is_dir() or is_zarr_directory(path):
        return [path], []
    image_paths, skipped_files, dicom_paths = [], [], []
    for entry in sorted(_walk_directory(path, set()), key=filenames.get_natural_sort_key):
        if filenames.has_dicom_name_or_signature(entry):
            dicom_paths.append(entry)
        elif skipped_file := _find_skip_reason(entry):
            skipped_files.append(skipped_file)
            continue
        image_paths.append(entry)
    if dicom_paths:
        replacements = _arrange_dicom_files(dicom_paths, skipped_files)
        image_paths = [file for entry in image_paths for file in replacements.get(entry, [entry])]
    return image_paths, skipped_files


def _walk_directory(directory: Path, ancestors: set[Path]) -> Iterator[Path]:
    """Yield the files and zarr directories below `directory`. Symbolic link cycles end."""
    resolved_directory = directory.resolve()
    if resolved_directory in ancestors:
        return
    entries = list(directory.iterdir())
    data_files = {file for entry in entries for file in _list_data_files(entry)}
    for entry in entries:
        is_hidden = entry.name.startswith((".", "~$")) or entry.name.lower() in _SYSTEM_NAMES
        if is_hidden or entry in data_files:
            continue
        if entry.is_dir() and not is_zarr_directory(entry):
            yield from _walk_directory(entry, ancestors | {resolved_directory})
        else:
            yield entry


def _list_data_files(path: Path) -> list[Path]:
    """Return the paths that are read through the image `path`."""
    extension = path.suffix.lower()
    if extension == ".mrxs":
        return [path.with_suffix("")]
    if extension in (".mhd", ".nhdr"):
        return [path.with_suffix(suffix) for suffix in (".raw", ".zraw", ".raw.gz")]
    if extension in (".vms", ".vmu"):
        text = formats.read_leading_bytes(path, 2**16).decode(errors="replace")
        return [
            path.parent / name.strip()
            for name in re.findall(r"(?m)^\w*(?:File|Image).*=(.+)", text)
        ]
    return formats.list_channel_files(path)[1:]


def _find_skip_reason(path: Path) -> SkippedFile | None:
    if path.is_dir():
        metadata = formats.read_zarr_metadata_bytes(path)
        if re.search(b'"multiscales"|"bioformats2raw', metadata):
            return None
        return SkippedFile(path, "a zarr directory that is not an OME-Zarr image")
    if path.name.endswith("_seg.npy"):
        reason = "Cellpose's pickled session, which is unsafe to load; save the masks as PNG there"
        return SkippedFile(path, reason)
    if LABEL_STUDIO_BRUSH_PATTERN.fullmatch(path.name):
        reason = "a Label Studio mask; put the project's JSON export beside it, to name its image"
        return SkippedFile(path, reason)
    if path.name in _METADATA_NAMES or path.suffix.lower() in TABLE_EXTENSIONS:
        return SkippedFile(path, "metadata of the dataset, not an image")
    if path.suffix.lower() in (".json", ".geojson", ".xml"):
        return SkippedFile(path, "not an image, and not a valid file of an annotation format")
    if not get_image_extension(path):
        if path.suffix.lower() in formats.UNSUPPORTED_IMAGE_EXTENSIONS:
            return SkippedFile(path, f"unsupported file format {path.suffix}", is_image=True)
        return SkippedFile(path, "not an image file")
    is_in_preview_directory = _PREVIEW_DIRECTORY_PATTERN.fullmatch(path.parent.name)
    if is_in_preview_directory or _PREVIEW_PATTERN.search(get_image_stem(path)):
        return SkippedFile(path, "a preview or derived image of an annotation tool")
    return None


def _arrange_dicom_files(
    paths: list[Path], skipped_files: list[SkippedFile]
) -> dict[Path, list[Path]]:
    """Return the files to list in place of each DICOM path, and extend `skipped_files`."""
    instances = list(map(dicom_series.read_dicom_instance, paths))
    replacements: dict[Path, list[Path]] = {}
    levels_by_slide = defaultdict(list)
    for instance in instances:
        if instance.non_image_type:
            replacements[instance.path] = []
            reason = f"a DICOM object that is not an image ({instance.non_image_type})"
            skipped_files.append(SkippedFile(instance.path, reason))
        elif instance.slide_shape:
            levels_by_slide[instance.path.parent, instance.series_uid].append(instance)
    for levels in levels_by_slide.values():
        # The finest level stands for the slide, and opens the others.
        levels.sort(key=lambda instance: instance.slide_shape, reverse=True)
        replacements |= {instance.path: [] for instance in levels[1:]}
    for series in dicom_series.group_into_series(instances):
        replacements |= {path: [] for path in series.paths}
        replacements[min(series.paths, key=filenames.get_natural_sort_key)] = list(series.paths)
    return replacements


def _is_in_mask_directory(root: Path, path: Path) -> bool:
    """The innermost directory with a meaningful name decides, so labels/images/ holds images."""
    for name in reversed(path.parts[len(root.parts) : -1]):
        if filenames.is_mask_directory_name(name):
            return True
        if filenames.is_image_directory_name(name):
            return False
    return False


def _is_declared_mask(path: Path) -> bool:
    """Return whether the format or metadata of `path` says that it is a mask."""
    if get_image_extension(path) == ".png":
        chunk_start = b"tEXt" + formats.MASK_METADATA_KEY.encode()
        return chunk_start in formats.read_leading_bytes(path, 2048)
    if formats.is_slicer_segmentation(path):
        return True
    return path.is_dir() and b'"image-label"' in formats.read_zarr_metadata_bytes(path)
