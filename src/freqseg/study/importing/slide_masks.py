"""The regions of a slide that become cases when it is imported with a mask image."""

from collections import defaultdict
from itertools import product

from freqseg.datasets import SLIDE_REGION_SIZE, ImageMaskPair
from freqseg.errors import FreqsegError
from freqseg.images import Region, clip_region, probe, read_source_pixels
from freqseg.study.records import MAX_REGION_SIDE, ImageLocation
from freqseg.study.storage.case_table import fetch_cases_in_file
from freqseg.study.storage.database import Study


def list_masked_regions(pair: ImageMaskPair) -> list[Region]:
    """Return the whole slide if it is small enough to edit, else the grid cells with a label."""
    height, width = shape = probe(pair.image).shape
    if max(shape) <= MAX_REGION_SIDE:
        return [(0, 0, height, width)]
    mask_path, *extra_paths = pair.mask_paths
    header = probe(mask_path)
    if header.kind != "slide" or header.shape != shape or extra_paths:
        raise FreqsegError(
            f"{mask_path}: the mask of a slide must be one tiled TIFF or OME-Zarr of its size, "
            f"{width} x {height}"
        )
    size = SLIDE_REGION_SIZE
    origins = product(range(0, height, size), range(0, width, size))
    cells = (clip_region(pair.image, (*origin, size, size), shape) for origin in origins)
    return [cell for cell in cells if read_source_pixels(mask_path, region=cell).any()]


def find_overlapping_locations(study: Study, locations: list[ImageLocation]) -> list[ImageLocation]:
    """Return the slide regions among `locations` that overlap a different region of `study`."""
    regions_by_path = defaultdict(set)
    for location in locations:
        if location.region:
            regions_by_path[location.path].add(location.region)
    overlapping_locations = []
    for path, regions in regions_by_path.items():
        with study.read_transaction() as connection:
            cases = fetch_cases_in_file(connection, path)
        other_regions = {case.location.region for case in cases if case.location.region} - regions
        overlapping_locations += [
            ImageLocation(path, None, region)
            for region in sorted(regions)
            if any(_is_overlapping(region, other_region) for other_region in other_regions)
        ]
    return overlapping_locations


def _is_overlapping(first: Region, second: Region) -> bool:
    return all(
        first[axis] < second[axis] + second[axis + 2]
        and second[axis] < first[axis] + first[axis + 2]
        for axis in (0, 1)
    )
