"""The Okabe-Ito palette, which stays distinguishable under common colour vision deficiencies."""

type Colour = tuple[int, int, int]
"""Red, green and blue in [0, 255]."""

SKY_BLUE = (86, 180, 233)
ORANGE = (230, 159, 0)
GREEN = (0, 158, 115)
YELLOW = (240, 228, 66)
BLUE = (0, 114, 178)
VERMILION = (213, 94, 0)
PURPLE = (204, 121, 167)

COLOURS_BY_NAME = {
    "Sky blue": SKY_BLUE,
    "Orange": ORANGE,
    "Green": GREEN,
    "Pink": PURPLE,
    "Blue": BLUE,
    "Vermilion": VERMILION,
    "Yellow": YELLOW,
}
LABEL_COLOURS = tuple(COLOURS_BY_NAME.values())


def get_label_colour(label: int) -> Colour:
    """Return the default colour of `label`: black for 0, then `LABEL_COLOURS` in a cycle."""
    return LABEL_COLOURS[(label - 1) % len(LABEL_COLOURS)] if label else (0, 0, 0)
