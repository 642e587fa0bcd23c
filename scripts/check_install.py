"""Check an installed copy outside a checkout: napari discovers it, and it segments offline."""

import os
import sys
import tempfile
import time
from pathlib import Path


def main(temporary_directory: Path) -> None:
    os.environ.update(
        FREQSEG_HOME=str(temporary_directory / "home"),
        HF_HOME=str(temporary_directory / "hub"),
        HF_HUB_OFFLINE="1",
    )

    import napari
    from qtpy.QtWidgets import QApplication

    from freqseg.filesystem import RESOURCES
    from napari_freqseg.contributions.docks import open_docks
    from napari_freqseg.workspace import Workspace

    assert RESOURCES.is_relative_to(sys.prefix), f"{RESOURCES} is not the installed copy"
    viewer = napari.Viewer()
    open_docks(viewer, [])
    state = Workspace.get_or_create(viewer).state
    deadline = time.monotonic() + 240
    while not (state.active_case and state.active_case.head_id):
        assert time.monotonic() < deadline and not state.is_error, state.message
        QApplication.processEvents()
        time.sleep(0.05)
    assert state.active_case.labels.any()
    assert "torch" not in sys.modules
    print(f"The installed plugin segments its sample with {state.model.card.name}.")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        main(Path(directory))
