"""File extensions and signatures, by which formats are recognised without loading a codec."""

from pathlib import Path

JPEG_EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif")
HEIF_EXTENSIONS = (".avif", ".heic", ".heif")
PILLOW_EXTENSIONS = (
    *(".png", ".bmp", ".webp", ".gif", ".pgm", ".ppm"),
    *JPEG_EXTENSIONS,
    *HEIF_EXTENSIONS,
)
TIFF_EXTENSIONS = (".ome.tiff", ".ome.tif", ".tiff", ".tif", ".btf", ".svs")
DICOM_EXTENSIONS = (".dcm", ".dicom", ".ima")
NIFTI_EXTENSIONS = (".nii.gz", ".nii")
ITK_EXTENSIONS = (".nrrd", ".nhdr", ".mha", ".mhd")
VOLUME_EXTENSIONS = (*NIFTI_EXTENSIONS, *ITK_EXTENSIONS)
ZARR_EXTENSIONS = (".ome.zarr", ".zarr")
OPENSLIDE_EXTENSIONS = (".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi")
VIDEO_EXTENSIONS = (
    *(".mp4", ".avi", ".mov", ".m4v", ".mkv", ".webm", ".wmv", ".asf"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts"),
)
UNSUPPORTED_IMAGE_EXTENSIONS = (
    *(".nd2", ".lif", ".oib", ".oif", ".vsi", ".ims", ".isyntax", ".qptiff", ".lsm", ".mrc"),
    *(".img", ".mgz", ".mnc", ".gipl", ".vtk", ".h5", ".hdf5", ".npy", ".npz", ".mat"),
    *(".jp2", ".j2k", ".jxl", ".exr", ".tga", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
    *(".flv", ".3gp", ".ogv", ".mxf"),
)
"""Formats that hold images but that directory scans do not accept."""

MAGIC_LENGTH = 132
"""The number of leading bytes that the signatures need."""
MASK_METADATA_KEY = "freqseg-mask"
"""The metadata key of masks that this package wrote. Its value is "classes" or "instances"."""
SERIES_NAME_PREFIX = "Series "
"""Starts the name of a DICOM series that shares its directory with another."""
NNUNET_IMAGE_DIRECTORIES = ("imagesTr", "imagesTs")

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MAX_ZARR_METADATA_BYTES = 2**20


def read_leading_bytes(path: Path, byte_count: int = MAGIC_LENGTH) -> bytes:
    """Return up to `byte_count` leading bytes of `path`; empty if it is not a readable file."""
    try:
        with path.open("rb") as file:
            return file.read(byte_count)
    except OSError:
        return b""


def has_dicom_signature(magic: bytes) -> bool:
    return magic[128:132] == b"DICM"


def has_tiff_signature(magic: bytes) -> bool:
    return magic.startswith(_TIFF_SIGNATURES)


def is_dicom_file(path: Path) -> bool:
    return has_dicom_signature(read_leading_bytes(path))


def is_slicer_segmentation(path: Path) -> bool:
    return path.name.lower().endswith((".seg.nrrd", ".seg.nhdr"))


def is_zarr_directory(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_virtual_series_path(path: Path) -> bool:
    """Return whether `path` has the form of one of several DICOM series in its directory."""
    has_series_name = path.name.startswith(SERIES_NAME_PREFIX) and not path.suffix
    return has_series_name and path.parent.is_dir() and not path.exists()


def read_zarr_metadata_bytes(path: Path) -> bytes:
    """Return the unparsed attributes of the zarr 2 or 3 group at `path`."""
    names = ("zarr.json", ".zattrs")
    return b"".join(read_leading_bytes(path / name, _MAX_ZARR_METADATA_BYTES) for name in names)


def list_channel_files(path: Path) -> list[Path]:
    """Return nnU-Net's CASE_0000, CASE_0001, ... if `path` is CASE_0000, otherwise `[path]`."""
    paths = [path]
    case_name, separator, extension = path.name.rpartition("_0000.")
    if separator and path.absolute().parent.name in NNUNET_IMAGE_DIRECTORIES:
        while (next_path := path.with_name(f"{case_name}_{len(paths):04}.{extension}")).is_file():
            paths.append(next_path)
    return paths
