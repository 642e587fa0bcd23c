import configparser
import subprocess
import sys

import pytest

from freqseg.errors import FreqsegError
from napari_freqseg.app.shortcut import create_shortcuts


@pytest.fixture(autouse=True)
def desktop(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_desktop_path", lambda: tmp_path / "Desktop")
    monkeypatch.setattr("platformdirs.user_data_path", lambda: tmp_path / "share")
    return tmp_path / "Desktop"


def test_desktop_entry_is_escaped_per_specification(desktop):
    on_desktop, in_menu = create_shortcuts("/my 100% $tools/python", "linux")
    entry = configparser.RawConfigParser()
    entry.read(in_menu)
    assert entry["Desktop Entry"]["Exec"] == r'"/my 100%% \\$tools/python" -m napari_freqseg'
    assert on_desktop == desktop / "FreqSeg.desktop"


@pytest.mark.skipif(sys.platform == "win32", reason="runs a shell script")
def test_script_quotes_the_python_path(tmp_path):
    python = tmp_path / "it's $my python"
    python.write_text('#!/bin/sh\necho "$@"\n')
    python.chmod(0o755)
    [script] = create_shortcuts(str(python), "darwin")
    assert subprocess.check_output([script]).split() == [b"-m", b"napari_freqseg"]
    assert b"shortcut" in subprocess.check_output(
        [sys.executable, "-m", "napari_freqseg", "--help"]
    )


def test_foreign_file_is_not_overwritten():
    create_shortcuts(r"C:\old\python.exe", "win32")
    [script] = create_shortcuts(r"C:\100% new\python.exe", "win32")
    assert r'"C:\100%% new\python.exe"' in script.read_text()
    script.write_text("mine")
    with pytest.raises(FreqsegError, match="not a FreqSeg shortcut"):
        create_shortcuts(platform="win32")
    assert script.read_text() == "mine"
