"""DICOM series whose file names do not follow the slice order."""

import numpy as np
from support.annotation_sets import get_axial_geometry, write_dicom
from support.images import create_blob


def write_series(directory, positions_mm, number=1, shape=(64, 64), **attributes):
    """Return the paths in the order of `positions_mm`. Pixel (0, 0) holds that index."""
    paths = []
    for index, z_mm in enumerate(positions_mm):
        pixels = np.ascontiguousarray(create_blob(number, shape)[0][..., 0])
        pixels[0, 0] = index
        paths.append(directory / f"IM{number}{index * 7 % 10}{index:02}.dcm")
        series = {"SeriesInstanceUID": f"1.2.826.2.{number}", "SeriesNumber": number}
        geometry = get_axial_geometry(z_mm)
        write_dicom(paths[-1], pixels, InstanceNumber=index, **series | geometry | attributes)
    return paths
