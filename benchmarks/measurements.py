"""Live measurements of a 2-megapixel mask, against scikit-image and SciPy."""

import numpy as np
from scipy import ndimage
from skimage.measure import label, regionprops_table
from timing import measure_median_seconds

from freqseg.evaluation import measure, visible_field
from freqseg.metrics import compute_hd95

rows, columns = np.mgrid[:1080, :1920]
mask = np.hypot(rows - 500, columns - 900) < 300
shifted_mask = np.roll(mask, 9, axis=0)
labels = mask.astype(np.uint16)
image = np.zeros((*mask.shape, 3), np.uint8)
image[np.hypot(rows - 540, columns - 960) < 620] = (190, 110, 90)


def measure_with_regionprops():
    properties = (
        "area",
        "centroid",
        "perimeter_crofton",
        "feret_diameter_max",
        "axis_major_length",
    )
    return regionprops_table(label(labels), properties=properties)


def compute_hd95_with_scipy():
    first_boundary, second_boundary = (
        region & ~ndimage.binary_erosion(region) for region in (mask, shifted_mask)
    )
    forward_distances = ndimage.distance_transform_edt(~second_boundary)[first_boundary]
    backward_distances = ndimage.distance_transform_edt(~first_boundary)[second_boundary]
    return np.percentile(np.r_[forward_distances, backward_distances], 95)


for title, function in {
    "measure": lambda: measure(labels),
    "  scikit-image's regionprops": measure_with_regionprops,
    "hd95": lambda: compute_hd95(mask, shifted_mask),
    "  SciPy's distance transforms": compute_hd95_with_scipy,
    "visible_field": lambda: visible_field(image),
}.items():
    print(f"{title:32}{1000 * measure_median_seconds(function):8.1f} ms")
