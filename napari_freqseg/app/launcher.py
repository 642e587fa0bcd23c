"""Starting napari with the plugin's docks."""

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError
from freqseg.inference import Worker
from freqseg.memory import suspend_gc_and_freeze
from freqseg.tasks import PRELOAD_MODULES_TASK

_WRITE_SAMPLES_TASK = "napari_freqseg.samples:ensure_sample_directory"


def launch_application(paths: Sequence[Path], prefer_start_page: bool = False) -> None:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        raise FreqsegError("no display: DISPLAY and WAYLAND_DISPLAY are unset; see freqseg --help")
    worker = Worker()
    # The worker prepares while this process imports napari, hence the late imports below.
    if not paths:
        worker.submit(_WRITE_SAMPLES_TASK)
    worker.submit(PRELOAD_MODULES_TASK)
    with suspend_gc_and_freeze():
        viewer = create_viewer()

        from napari_freqseg.contributions.docks import open_docks

        open_docks(viewer, paths, worker, prefer_start_page, defer_hidden_docks=True)

    import napari

    napari.run()


def create_viewer() -> Any:
    """Return a maximized viewer without napari's layer docks."""
    try:
        import qtpy  # noqa: F401
    except ImportError as error:
        raise FreqsegError(
            'No Qt binding is installed; run pip install ".[pyqt5]" in the project'
        ) from error
    import napari

    from napari_freqseg.compat import disable_qt5_warning, get_layer_docks, get_main_window

    # That warning concerns whoever installs the application, and the README covers it.
    disable_qt5_warning()
    warnings.filterwarnings("ignore", "System theme detection")
    viewer = napari.Viewer(title="FreqSeg")
    for dock in get_layer_docks(viewer):
        dock.hide()  # The toolbar's Layers button shows them.
    # napari's default size leaves little space for the image between the docks.
    get_main_window(viewer).showMaximized()
    return viewer
