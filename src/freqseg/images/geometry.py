"""EXIF orientations, and voxel grids in patient coordinates."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
"""Converts a NIfTI affine to the coordinates of DICOM and ITK, and back."""

# Headers round positions to a few decimals, and converters to float32.
_TOLERANCE_VOXELS = 0.25


def apply_orientation(values: np.ndarray, orientation: int) -> np.ndarray:
    """Return stored (H, W, ...) `values` as displayed under the EXIF or TIFF `orientation`."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values


def invert_orientation(values: np.ndarray, orientation: int) -> np.ndarray:
    """Return the stored values from which `apply_orientation` gives `values`."""
    return apply_orientation(values, {6: 8, 8: 6}.get(orientation, orientation))


def orient_pair[Item](pair: tuple[Item, Item], orientation: int) -> tuple[Item, Item]:
    """Return a (row, column) shape or spacing after `apply_orientation`."""
    return (pair[1], pair[0]) if orientation in (5, 6, 7, 8) else pair


@dataclass(frozen=True, eq=False)
class VoxelGrid:
    affine: np.ndarray
    """(4, 4), from (column, row, slice) indices to LPS patient coordinates in millimetres."""
    shape: tuple[int, int, int]
    """The column, row and slice counts."""

    def find_index_transform(self, other: VoxelGrid) -> np.ndarray | None:
        """Return the integer (3, 4) matrix from this grid's indices to those of `other`.

        Return None unless the voxel centres coincide and one grid contains the other. The axes
        may be permuted and reversed.
        """
        transform = (np.linalg.pinv(other.affine) @ self.affine)[:3]
        # The step along an axis of length 1 is arbitrary.
        is_stepped = np.array(self.shape) > 1
        transform[:, :3] *= is_stepped
        integer_transform = np.rint(transform).astype(int)
        corners = np.array(list(product(*((0, side - 1) for side in self.shape), [1]))).T
        if np.abs((transform - integer_transform) @ corners).max() > _TOLERANCE_VOXELS:
            return None
        steps = np.abs(integer_transform[:, :3])
        if not np.array_equal(steps.sum(axis=0), is_stepped) or steps.sum(axis=1).max() > 1:
            return None
        min_indices, max_indices = (
            (integer_transform @ corners).min(axis=1),
            (integer_transform @ corners).max(axis=1),
        )
        other_last = np.array(other.shape) - 1
        is_inside = (min_indices >= 0).all() and (max_indices <= other_last).all()
        is_around = (min_indices <= 0).all() and (max_indices >= other_last).all()
        return integer_transform if is_inside or is_around else None


def create_slice_grid(
    orientation: ArrayLike,
    spacing: tuple[float, float],
    positions: ArrayLike,
    shape: tuple[int, int],
    thickness: float = 1,
) -> VoxelGrid | None:
    """Return the grid of (H, W) DICOM slices, or None unless they are evenly spaced.

    `orientation` is ImageOrientationPatient, `spacing` is (row, column) in millimetres, and
    `positions` is (slices, 3), the ImagePositionPatient of each slice in order.
    """
    column_direction, row_direction = np.reshape(orientation, (2, 3))
    origins = np.asarray(positions, float)
    slice_step = thickness * np.cross(column_direction, row_direction)
    if len(origins) > 1:
        slice_step = (origins[-1] - origins[0]) / (len(origins) - 1)
    affine = np.eye(4)
    axes = (column_direction * spacing[1], row_direction * spacing[0], slice_step, origins[0])
    affine[:3] = np.stack(axes, axis=1)
    errors = origins[0] + np.arange(len(origins))[:, None] * slice_step - origins
    max_error = _TOLERANCE_VOXELS * np.linalg.norm(slice_step)
    if np.linalg.matrix_rank(affine[:3, :3]) < 3 or np.abs(errors).max() > max_error:
        return None
    return VoxelGrid(affine, (shape[1], shape[0], len(origins)))
