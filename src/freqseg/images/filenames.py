"""What file and directory names indicate: the format, image or mask, and the split."""

import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from freqseg.images.formats import DICOM_EXTENSIONS, is_dicom_file
from freqseg.images.sources import READERS

IMAGE_EXTENSIONS = frozenset(extension for spec in READERS for extension in spec.extensions)

_MASK = "masks?|labels?|gt|ground[ _-]?truths?|truth|annotations?|annot|anno|ann"
_SEGMENTATION = "segmentations?|segs?|segmented|predictions?|pred"
_IMAGE = "images?|imgs?|originals?|frames?"
_CITYSCAPES_MASK = "gt(?:fine|coarse)_(?:labelids|instanceids)"
_MASK_AFFIX_PATTERN = re.compile(
    rf"(?:^|[ _.-]+)(?:{_CITYSCAPES_MASK}|cp_masks|{_MASK}|{_SEGMENTATION}|lesion|manual1?)"
    rf"(?:_\d)?$|^(?:{_MASK}|{_SEGMENTATION})(?:[ _.-]+|(?=\d))"
)
_IMAGE_AFFIX_PATTERN = re.compile(
    rf"(?:^|[ _.-]+)(?:{_IMAGE}|leftimg8bit)$|^(?:{_IMAGE})(?:[ _.-]+|(?=\d))"
)
_SPLITS_BY_NAME = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def get_image_extension(path: Path) -> str:
    """Return the lower-case image extension of `path`, such as ".nii.gz"; "" if it has none."""
    suffixes = path.name.lower().rsplit(".", 2)[1:]
    if (extension := "." + ".".join(suffixes)) in IMAGE_EXTENSIONS:
        return extension
    return extension if (extension := "." + "".join(suffixes[1:])) in IMAGE_EXTENSIONS else ""


def get_image_stem(path: Path) -> str:
    """Return the file name without its image extension. A name that is a DICOM UID stays whole."""
    return path.name[: len(path.name) - len(get_image_extension(path))] or path.name


def has_dicom_name_or_signature(path: Path) -> bool:
    extension = get_image_extension(path)
    return extension in DICOM_EXTENSIONS or (not extension and is_dicom_file(path))


def normalize_name(name: str) -> str:
    """Return `name` in NFC and case-folded, for comparison."""
    return unicodedata.normalize("NFC", name).casefold()


def get_natural_sort_key(path: Path) -> list[tuple[str | int, ...]]:
    """Return a key that compares digit runs as numbers, so case2 sorts before case10."""
    return list(map(_split_numbers, (*path.parts[:-1], get_image_stem(path), path.name)))


@lru_cache(maxsize=256)
def _split_numbers(name: str) -> tuple[str | int, ...]:
    tokens = re.split(r"(\d+)", normalize_name(name))
    return tuple(int(token) if index % 2 else token for index, token in enumerate(tokens))


def strip_mask_affix(stem: str) -> str:
    return _MASK_AFFIX_PATTERN.sub("", normalize_name(stem), count=1)


def strip_image_affix(stem: str) -> str:
    return _IMAGE_AFFIX_PATTERN.sub("", normalize_name(stem), count=1)


def get_mask_affix(stem: str) -> str:
    """Return the normalized mask affix of `stem`, such as "_mask" or "_gt"; "" if it has none."""
    match = _MASK_AFFIX_PATTERN.search(normalize_name(stem))
    return match.group() if match else ""


def split_into_words(name: str) -> str:
    """Return `name` as lower-case words and numbers separated by single spaces."""
    spaced_name = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    # CamVid's "trainannot" has neither a separator nor a capital.
    spaced_name = re.sub("^(train|val|test)(?=annot$)", r"\1 ", spaced_name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", normalize_name(spaced_name)))


@lru_cache(maxsize=256)
def is_image_directory_name(name: str) -> bool:
    return name == "JPEGImages" or bool(re.search(rf"\b({_IMAGE})\b", split_into_words(name)))


@lru_cache(maxsize=256)
def is_mask_directory_name(name: str) -> bool:
    words = split_into_words(name)
    # "Kvasir-SEG" and "images and masks" name whole datasets.
    if re.search(rf"\b({_IMAGE}) (and|with)\b|\b(and|with) ({_MASK})\b", words):
        return False
    whole_name_pattern = rf"({_SEGMENTATION})( class| object| maps?)?( png)?"
    return bool(re.search(rf"\b({_MASK})\b", words) or re.fullmatch(whole_name_pattern, words))


@lru_cache(maxsize=256)
def parse_split_name(name: str) -> str | None:
    """Return the split of a directory name such as "train", "Validation" or "test_images"."""
    words = re.sub(rf"\b({_MASK}|{_IMAGE})\b", "", split_into_words(name)).strip()
    return _SPLITS_BY_NAME.get(words)
