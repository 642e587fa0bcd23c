"""A synthetic ultrasound image of a fetal head, whose circumference is known exactly."""

from pathlib import Path

import cv2
import numpy as np

PHANTOM_SHAPE = (432, 640)
PHANTOM_SPACING_MM = 0.2
PHANTOM_CIRCUMFERENCE_MM = 175.0
"""In millimetres, along the skull's outer edge, as sonographers measure it."""

_CENTRE = (222, 326)
_ASPECT_RATIO = 0.8
_TILT = np.radians(12)
_APEX = (-150, 320)


def _compute_semi_major_axis() -> float:
    """Return pixels, by Ramanujan's formula, whose relative error is 1e-6 for this ellipse."""
    perimeter = np.pi * (
        3 * (1 + _ASPECT_RATIO) - np.sqrt((3 + _ASPECT_RATIO) * (1 + 3 * _ASPECT_RATIO))
    )
    return float(PHANTOM_CIRCUMFERENCE_MM / PHANTOM_SPACING_MM / perimeter)


def render_phantom() -> tuple[np.ndarray, np.ndarray]:
    """Return the uint8 image and the head's bool mask."""
    generator = np.random.default_rng(0)

    def sample_texture(row_sigma: float, column_sigma: float) -> np.ndarray:
        noise = generator.standard_normal(PHANTOM_SHAPE, np.float32)
        noise = cv2.GaussianBlur(noise, (0, 0), sigmaX=column_sigma, sigmaY=row_sigma)
        return noise / noise.std()

    def compute_gaussian_profile(distance: np.ndarray, width: float) -> np.ndarray:
        return np.exp(-np.square(distance / width))

    rows, columns = np.indices(PHANTOM_SHAPE, np.float32)
    axis = _compute_semi_major_axis()
    position = (columns - _CENTRE[1] + 1j * (rows - _CENTRE[0])) * np.exp(-1j * _TILT) / axis
    radius = np.hypot(position.real, position.imag / _ASPECT_RATIO)
    signed_distance = (radius - 1) * axis
    # The echo of bone is strongest at normal incidence.
    incidence = np.abs(position.imag / _ASPECT_RATIO) / (radius + 1e-6)
    thickness = 4 + 3 * incidence
    # Its outer edge is where the echo has fallen to half.
    skull = compute_gaussian_profile(signed_distance + 0.83 * thickness, thickness) * (
        0.25 + 0.65 * incidence**2
    )
    midline = (
        compute_gaussian_profile(position.imag * axis, 2.2)
        * (radius < 0.93)
        * (np.abs(position.real - 0.25) > 0.12)
    )
    tissue = 1 / (
        1 + np.exp(-np.clip((signed_distance - 32 + 14 * sample_texture(25, 35)) / 5, -30, 30))
    )
    echo = (0.13 + 0.03 * sample_texture(6, 12)) * (
        signed_distance < 0
    ) + 0.1 * compute_gaussian_profile(signed_distance - 7, 5)
    echo += skull + 0.25 * midline + tissue * (0.24 + 0.07 * sample_texture(4, 25)) + 0.015
    speckle = np.hypot(sample_texture(0.9, 2.4), sample_texture(0.9, 2.4)) / 1.25
    beam = (rows - _APEX[0]) + 1j * (columns - _APEX[1])
    fan = (np.abs(np.angle(beam)) < 0.62) & (np.abs(beam) > 170) & (np.abs(beam) < 575)
    image = 255 * echo * (0.5 + 0.5 * speckle) * fan
    return image.clip(0, 255).astype(np.uint8), radius <= 1


def write_phantom(path: Path) -> None:
    """Write the phantom as DICOM, which stores its pixel spacing."""
    from pydicom import Dataset, uid

    dataset = Dataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.Modality, dataset.PatientID = "US", "synthetic phantom"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.PixelSpacing = [PHANTOM_SPACING_MM] * 2
    dataset.set_pixel_data(render_phantom()[0], "MONOCHROME2", 8)
    dataset.save_as(path, enforce_file_format=True)
