"""The directory layout and the folds of an nnU-Net dataset."""

import json
from pathlib import Path

from freqseg.errors import wrap_errors
from freqseg.images import get_image_stem

NNUNET_SPLITS_FILE = "splits_final.json"


def find_nnunet_directory(path: Path) -> Path | None:
    """Return the nnU-Net dataset that is `path`, its parent, or the only one inside it."""
    children = [*path.glob("Dataset*"), *path.glob("nnUNet_raw/Dataset*")]
    for directory in (path, path.absolute().parent, *(children if len(children) == 1 else ())):
        if (directory / "dataset.json").is_file() and (directory / "imagesTr").is_dir():
            return directory
    return None


def get_nnunet_case_name(image_path: Path) -> str:
    return get_image_stem(image_path).removesuffix("_0000")


def find_nnunet_splits_files(directory: Path) -> list[Path]:
    """Return the existing splits files: the dataset's own, then the one that nnU-Net reads."""
    directory = directory.absolute()
    preprocessed_directory = directory.parent.parent / "nnUNet_preprocessed" / directory.name
    paths = (parent / NNUNET_SPLITS_FILE for parent in (directory, preprocessed_directory))
    return list(filter(Path.is_file, paths))


def read_nnunet_splits(directory: Path) -> dict[str, str]:
    """Return each case's split in fold 0; empty without a splits file."""
    first_fold = next(iter(_read_folds(directory)), {})
    return {case_name: split for split, names in first_fold.items() for case_name in names}


def read_nnunet_validation_folds(directory: Path) -> dict[str, int]:
    """Return the index of the fold that validates on each case."""
    folds = enumerate(_read_folds(directory))
    return {case_name: fold_index for fold_index, fold in folds for case_name in fold["val"]}


def _read_folds(directory: Path) -> list[dict[str, list[str]]]:
    for path in find_nnunet_splits_files(directory):
        with wrap_errors(path, "not a readable list of splits"):
            return [
                {split: list(map(str, fold[split])) for split in ("train", "val")}
                for fold in json.loads(path.read_bytes())
            ]
    return []
