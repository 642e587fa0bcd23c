"""The terms that the GUI and the reports use for the stored status values."""

from freqseg.study import Status

_TITLES: dict[str, str] = {Status.WAITING: "pending", Status.NO_LESION: "no finding"}


def get_status_title(status: str) -> str:
    """Return the lower-case display text of a status or verdict."""
    return _TITLES.get(status, str(status))
