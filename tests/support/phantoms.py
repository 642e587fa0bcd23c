"""Analytic shapes, rasterized at any rotation and pixel spacing."""

import math

import numpy as np


def create_coordinates(size_mm, spacing, degrees):
    """Return each pixel's coordinates along and across an axis through the image's centre."""
    rows, columns = np.meshgrid(
        *(np.arange(0.13, size_mm, step) - size_mm / 2 for step in spacing), indexing="ij"
    )
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return cosine * rows + sine * columns, cosine * columns - sine * rows


def create_ellipse(semi_major_mm, semi_minor_mm, spacing, degrees=0):
    along, across = create_coordinates(2.4 * semi_major_mm, spacing, degrees)
    return ((along / semi_major_mm) ** 2 + (across / semi_minor_mm) ** 2 < 1).astype(np.uint16)


def create_heart(length_mm, radius_mm, spacing, degrees=0):
    """Return labels 1 to 3: half an ellipse, a wall around its curved side, and an atrium."""
    along, across = create_coordinates(150, spacing, degrees)
    along = 20 - along
    labels = 3 * (((along + 14) / 22) ** 2 + (across / radius_mm) ** 2 < 1) * (along <= 0)
    for label, margin in ((2, 8), (1, 0)):
        is_inside = (along / (length_mm + margin)) ** 2 + (across / (radius_mm + margin)) ** 2 < 1
        labels[is_inside & (along > 0)] = label
    return labels.astype(np.uint16)


def compute_heart_volume_ml(length_mm, first_radius_mm, second_radius_mm):
    return 2 / 3 * math.pi * length_mm * first_radius_mm * second_radius_mm / 1000
