"""Recognizing datasets that have one directory per patient."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from freqseg.images import is_image_directory_name, normalize_name, parse_split_name

_MIN_DIRECTORY_COUNT = 3
_MIN_DATASET_FILE_COUNT = 50
"""A directory with more files than this below images/ or train/ is a dataset, not a patient."""
_CATEGORY_NAME = re.compile(
    r"(benign|malignant|normal|abnormal|healthy|positive|negative|control|polyp|adenoma"
    r"|hyperplastic|serrated|cancer|carcinoma|tumou?r|glioma|meningioma|pituitary|melanoma"
    r"|nevus|nevi|covid|pneumonia|class|grade|stage|batch|part|fold|site|cent(er|re)|hospital"
    r"|cohort|data ?set|data|set|raw|other)s?( ?(\d+|[a-z]\b))?( \w+)?|images(tr|ts)"
)


def infer_directory_groups(relative_paths: Sequence[Path]) -> dict[Path, str]:
    """Return a group for each of `relative_paths` that lies in a patient's directory.

    That is the outermost level with at least three directories, not counting those that are named
    after a split, a diagnosis or a batch, or that are whole datasets. A wrong match gives groups
    that are too large, which cannot cause a leak.
    """
    paths = list(dict.fromkeys(relative_paths))
    file_count_by_dataset = Counter(
        path.parts[: depth + 1]
        for path in paths
        for depth, child in enumerate(path.parts[1:-1])
        if _is_layout_name(child)
    )
    names_by_path = {
        path: [
            normalize_name(name)
            for depth, name in enumerate(path.parts[:-1])
            if not (_is_layout_name(name) or _is_category_name(name))
            and file_count_by_dataset[path.parts[: depth + 1]] <= _MIN_DATASET_FILE_COUNT
        ]
        for path in paths
    }
    for depth in range(1, max(map(len, names_by_path.values()), default=0) + 1):
        group_by_path = {
            path: f"directory {'/'.join(names[:depth])}"
            for path, names in names_by_path.items()
            if names
        }
        has_enough_groups = len(set(group_by_path.values())) >= _MIN_DIRECTORY_COUNT
        if has_enough_groups and not _repeats_across_splits(group_by_path):
            return group_by_path
    return {}


@lru_cache(maxsize=4096)
def _is_layout_name(name: str) -> bool:
    # frames_07 or Smith_images names one recording, and not the role of a directory.
    is_role = is_image_directory_name(name) and name.isalpha()
    return is_role or parse_split_name(name) is not None


@lru_cache(maxsize=4096)
def _is_category_name(name: str) -> bool:
    return bool(_CATEGORY_NAME.fullmatch(re.sub(r"[\s_-]+", " ", normalize_name(name))))


def _repeats_across_splits(group_by_path: dict[Path, str]) -> bool:
    """Return whether most directories exist in several splits, as those of classes do."""
    splits_by_group: dict[str, set[str]] = defaultdict(set)
    for path, group in group_by_path.items():
        splits_by_group[group].update(filter(None, map(parse_split_name, path.parts[:-1])))
    return 2 * sum(len(splits) > 1 for splits in splits_by_group.values()) > len(splits_by_group)
