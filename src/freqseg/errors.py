"""The user-facing exception, whose message is one line with the file and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MAX_MESSAGE_LENGTH = 600
_MAX_FIELD_ERROR_COUNT = 3


class FreqsegError(Exception):
    """An error in the user's input or environment."""


def format_error(error: BaseException) -> str:
    """Return a one-line message for `error`, for the status line or stderr."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if callable(get_field_errors := getattr(error, "errors", None)):
        # pydantic's own message has three lines per field.
        return "; ".join(
            f"{'.'.join(map(str, field_error['loc']))}: {field_error['msg']}".removeprefix(": ")
            for field_error in get_field_errors()[:_MAX_FIELD_ERROR_COUNT]
        )
    return " ".join(str(error).split())[:_MAX_MESSAGE_LENGTH] or type(error).__name__


@contextmanager
def wrap_errors(path: str | Path, message: str) -> Iterator[None]:
    """Re-raise any other exception as `FreqsegError("<path>: <message> (<cause>)")`."""
    try:
        yield
    except FreqsegError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or format_error(error)
        raise FreqsegError(f"{path}: {message} ({cause})") from error
