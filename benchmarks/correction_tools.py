"""Each contour tool and clean-up on a 12-megapixel mask, as the GUI calls it.

Usage: python benchmarks/correction_tools.py
"""

from functools import partial

import cv2
import numpy as np
from skimage.data import immunohistochemistry
from timing import measure_median_seconds

from freqseg import correction

SHAPE = (3000, 4000)


def main() -> None:
    image = cv2.resize(immunohistochemistry(), SHAPE[::-1])
    lesion, objects = np.zeros(SHAPE, np.uint16), np.zeros(SHAPE, np.uint16)
    cv2.circle(lesion, (2000, 1500), 700, 1, cv2.FILLED)
    cv2.circle(lesion, (2850, 1500), 100, 1, cv2.FILLED)
    for label, (row, column) in enumerate(np.ndindex(29, 39), start=1):
        cv2.circle(objects, (100 + 100 * column, 100 + 100 * row), 45, label, cv2.FILLED)
    centre = (1500, 2000)
    print(f"{'':16}{'one lesion':>12}{f'{objects.max()} objects':>16}")
    columns = []
    for mask, radius, neighbour_offset, has_instances in (
        (lesion, 700, 850, False),
        (objects, 45, 100, True),
    ):
        angles = np.linspace(-0.6, 0.6, 30)
        arc = centre + (radius + 9) * np.column_stack([np.sin(angles), np.cos(angles)])
        cut_line = [(1497 - radius, 2000), (1503 + radius, 2000)]
        ellipse = correction.fit_ellipse(mask, centre, has_instances)
        calls = {
            correction.drag_boundary: (arc[15], np.add(arc[15], 200), 400),
            correction.snap_to_edge: (image, arc, min(80, radius / 2)),
            correction.draw_ellipse: (ellipse, 1, centre, has_instances),
            correction.smooth: (),
            correction.fill_holes: (),
            correction.drop_specks: (),
            correction.keep_largest: (None, has_instances),
            correction.grow: (8,),
            correction.shrink: (8,),
            correction.delete_object: (centre, has_instances),
            correction.split: (cut_line, has_instances),
            correction.merge: ([centre, (1500, 2000 + neighbour_offset)], has_instances),
            correction.revert: (np.zeros_like(mask), [centre]),
        }
        columns.append(
            {
                tool.__name__: 1000
                * measure_median_seconds(partial(tool.compute_patch, mask, *arguments), 3)
                for tool, arguments in calls.items()
            }
        )
    for name in columns[0]:
        print(f"{name:16}{columns[0][name]:9.0f} ms{columns[1][name]:13.0f} ms")


if __name__ == "__main__":
    main()
