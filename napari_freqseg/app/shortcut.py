"""A desktop shortcut that starts the application with this installation's Python."""

import re
import shlex
import sys
from pathlib import Path

import platformdirs

from freqseg.errors import FreqsegError
from freqseg.filesystem import atomic_write

_ARGUMENTS = "-m napari_freqseg"


def create_shortcuts(python: str = sys.executable, platform: str = sys.platform) -> list[Path]:
    """Write a shortcut to the desktop and, on Linux, the application menu. Return the paths."""
    directories = [platformdirs.user_desktop_path()]
    if platform == "win32":
        name, text = "FreqSeg.bat", _format_batch_file(python)
    elif platform == "darwin":
        name, text = "FreqSeg.command", f"#!/bin/sh\nexec {shlex.quote(python)} {_ARGUMENTS}\n"
    else:
        name, text = "FreqSeg.desktop", _format_desktop_entry(python)
        directories.append(platformdirs.user_data_path() / "applications")
    paths = [directory / name for directory in directories]
    for path in paths:
        if path.exists() and _ARGUMENTS.encode() not in path.read_bytes():
            raise FreqsegError(f"{path}: exists and is not a FreqSeg shortcut; not overwritten")
    for path in paths:
        with atomic_write(path) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
            temporary_path.chmod(0o755)
    return paths


def _format_batch_file(python: str) -> str:
    """Code page 65001 is UTF-8."""
    escaped_path = python.replace("%", "%%")
    return f'@chcp 65001 >nul\n@start "FreqSeg" /min "{escaped_path}" {_ARGUMENTS}\n'


def _format_desktop_entry(python: str) -> str:
    # The specification escapes twice: inside the quotes, and then in the whole value.
    quoted_path = re.sub(r'(["`$\\])', r"\\\1", python).replace("\\", "\\\\").replace("%", "%%")
    return (
        "[Desktop Entry]\nType=Application\nName=FreqSeg\n"
        "Comment=Review and correct medical image segmentations\n"
        f'Exec="{quoted_path}" {_ARGUMENTS}\n'
        "Icon=applications-science\nCategories=Science;MedicalSoftware;\n"
    )
