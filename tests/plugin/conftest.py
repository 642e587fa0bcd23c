import gc

import av
import napari
import pytest
from driver import Driver
from hypothesis import find, strategies
from qtpy.QtCore import QCoreApplication, QEvent
from support.images import create_blob, write_blobs

from freqseg.inference import Worker


@pytest.fixture(scope="session", autouse=True)
def initialized_hypothesis():
    """Its first run inspects `gc.get_referrers`, which misses objects after `gc.freeze`."""
    find(strategies.none(), lambda value: True)


@pytest.fixture(scope="session")
def shared_worker():
    """One worker for all windows, since starting it takes longer than most tests."""
    worker = Worker()
    close_worker, worker.close = worker.close, lambda: None
    yield worker
    close_worker()


@pytest.fixture
def new_window(qtbot, monkeypatch, shared_worker, tiny_model, tmp_path):
    """A factory of `Driver`s, whose windows are closed after the test."""
    monkeypatch.setattr("napari_freqseg.workspace.Worker", lambda: shared_worker)
    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "napari.yaml"))
    drivers = []
    # napari collects garbage on each layer removal, which would otherwise scan all loaded modules.
    gc.collect()
    gc.freeze()

    def open_window(reviewer="Reader A", select_tiny_model=True):
        viewer = napari.Viewer()
        driver = Driver(viewer, qtbot)
        drivers.append(driver)
        driver.window.resize(1366, 768)
        qtbot.waitExposed(driver.window)
        if select_tiny_model:
            driver.workspace.model_controller.select_model(str(tiny_model))
        driver.workspace.review_controller.set_reviewer_name(reviewer)
        return driver

    def close_window(driver):
        drivers.remove(driver)
        driver.viewer.close()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    open_window.close = close_window
    yield open_window
    for driver in list(drivers):
        close_window(driver)


@pytest.fixture
def app(new_window):
    return new_window()


@pytest.fixture
def images(tmp_path):
    return write_blobs(tmp_path / "blobs", 4) / "images"


@pytest.fixture
def opened(app, images):
    """A window with a study of four cases, the first of which is predicted."""
    app.open_paths(images)
    assert app.active_case.labels.any()
    return app


@pytest.fixture
def video(tmp_path):
    """A video whose 6 frames are the blob images of seeds 0 to 5."""
    path = tmp_path / "clip.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=96, height=72, bit_rate=4_000_000)
        for seed in range(6):
            frame = av.VideoFrame.from_ndarray(create_blob(seed)[0], "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
