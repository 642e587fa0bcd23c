"""A unique output path for each input of a batch, stable across runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import ImageKind, get_image_extension, get_image_stem, normalize_name
from freqseg.inference.execution.provenance import (
    CONTENT_DIGEST_KEY,
    PATH_DIGEST_KEY,
    Provenance,
    hash_input_path,
    read_provenance,
)

OUTPUT_EXTENSIONS = {"still": ".png", "stack": ".zarr", "slide": ".ome.zarr"}
MAPS_EXTENSION = ".maps.zarr"
_MAX_PREFIX_COUNT = 3
_MAX_PREFIX_LENGTH = 40


def assign_output_paths(
    kind_by_input: Mapping[Path, ImageKind],
    output_directory: Path,
    get_content_digest: Callable[[Path], str],
) -> dict[Path, Path]:
    """Map each input to `output_directory/<stem>`, or to a longer name if the stem is in use.

    A stem can be in use by another input of this run or of an earlier one. `get_content_digest`
    identifies an input that has moved since an earlier run.
    """
    provenance_by_output = {
        path: provenance
        for path in output_directory.iterdir()
        if not path.name.startswith(".")
        and not path.name.endswith(MAPS_EXTENSION)
        and (provenance := read_provenance(path))
    }
    output_by_input = _find_previous_outputs(kind_by_input, provenance_by_output)
    provenance_by_stem = {
        _normalize_stem(path): provenance for path, provenance in provenance_by_output.items()
    }
    assigned_stems = set(map(_normalize_stem, output_by_input.values()))
    stem_counts = Counter(map(_normalize_stem, kind_by_input))
    sibling_counts = Counter((path.parent, _normalize_stem(path)) for path in kind_by_input)
    for path, kind in kind_by_input.items():
        if path in output_by_input:
            continue
        stem = _normalize_stem(path)
        is_duplicate, has_sibling = stem_counts[stem] > 1, sibling_counts[path.parent, stem] > 1
        for name in _iter_candidate_names(path, is_duplicate, has_sibling):
            output_stem = normalize_name(name)
            provenance = provenance_by_stem.get(output_stem)
            if output_stem not in assigned_stems and (
                not provenance or _matches_input(provenance, path, get_content_digest)
            ):
                assigned_stems.add(output_stem)
                output_by_input[path] = output_directory / (name + OUTPUT_EXTENSIONS[kind])
                break
    return output_by_input


def get_maps_path(output_path: Path) -> Path:
    return output_path.with_name(get_image_stem(output_path) + MAPS_EXTENSION)


def _find_previous_outputs(
    kind_by_input: Mapping[Path, ImageKind], provenance_by_output: Mapping[Path, Provenance]
) -> dict[Path, Path]:
    """Map each input to the output that an earlier run wrote for the same path."""
    outputs = {
        (provenance.get(PATH_DIGEST_KEY), get_image_extension(path)): path
        for path, provenance in provenance_by_output.items()
    }
    return {
        path: output_path
        for path, kind in kind_by_input.items()
        if outputs
        and (output_path := outputs.pop((hash_input_path(path), OUTPUT_EXTENSIONS[kind]), None))
    }


def _normalize_stem(path: Path) -> str:
    """Fold the case, because Windows and macOS file names are case-insensitive."""
    return normalize_name(get_image_stem(path))


def _matches_input(
    provenance: Provenance, path: Path, get_content_digest: Callable[[Path], str]
) -> bool:
    with suppress(FreqsegError):
        return provenance.get(CONTENT_DIGEST_KEY) == get_content_digest(path)
    return False


def _iter_candidate_names(path: Path, is_duplicate: bool, has_sibling: bool) -> Iterator[str]:
    """Yield the stem, then names extended by the extension, parent directories and a counter.

    `is_duplicate`: another input has the same stem. `has_sibling`: it is in the same directory.
    """
    name = get_image_stem(path)
    if not is_duplicate:
        yield name
    if has_sibling:
        name += get_image_extension(path).replace(".", "_")
        yield name
    for directory_name in path.absolute().parent.parts[:0:-1][:_MAX_PREFIX_COUNT]:
        name = f"{directory_name[:_MAX_PREFIX_LENGTH]}_{name}"
        yield name
    for number in count(2):
        yield f"{name}_{number}"
