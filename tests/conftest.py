import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.images import write_blobs

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The directory of the public datasets. Skips the test if it is absent."""
    default_directory = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("FREQSEG_TEST_DATA", default_directory)).resolve()
    if not directory.is_dir():
        pytest.skip("FREQSEG_TEST_DATA is absent")
    return directory


@pytest.fixture(scope="session", autouse=True)
def isolated_cache_directory(tmp_path_factory):
    """Redirects generated ONNX graphs to a temporary directory, unless `FREQSEG_CACHE` is set."""
    with pytest.MonkeyPatch.context() as patch:
        if "FREQSEG_CACHE" not in os.environ:
            patch.setenv("FREQSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def isolated_data_directory(tmp_path_factory, monkeypatch):
    """Redirects implicit studies and preferences to a temporary directory."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FREQSEG_HOME", str(directory))
    return directory


@pytest.fixture
def run_command(monkeypatch, capsys):
    """Runs `freqseg ARGUMENTS` in this process and returns (exit code, stdout, stderr)."""
    from freqseg.cli.application import main

    def run_arguments(*arguments):
        monkeypatch.setattr("sys.argv", ["freqseg", *map(str, arguments)])
        monkeypatch.setenv("FREQSEG_DEBUG", "1")
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        return (exit_info.value.code or 0, *capsys.readouterr())

    return run_arguments


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    """A recipe file that trains a very small FBNet on `create_blob` images in seconds."""
    path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
    path.write_text(
        "network: fbnet\n"
        "settings: {encoder: test_resnet, widths: [8, 8, 8, 8]}\n"
        "preprocessing: {size: 64}\n"
        "pretrained: false\n"
        "precision: 32-true\n"
        "epochs: 12\n"
        "batch_size: 4\n"
        "learning_rate: 0.01\n"
        "augmentation: {horizontal_flip: true, brightness: 0.1}\n"
    )
    return path


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_recipe):
    """The directory of a model that segments the ellipses of `create_blob`.

    It is trained in a subprocess, so that the plugin tests do not import torch. If
    `FREQSEG_TEST_MODEL` names a directory, the model is cached there between test runs.
    """
    directory = tmp_path_factory.mktemp("tiny")
    model_directory = directory / "tiny-blobs"
    cache_directory = os.environ.get("FREQSEG_TEST_MODEL")
    if cache_directory and Path(cache_directory).is_dir():
        return shutil.copytree(cache_directory, model_directory)
    data_directory = write_blobs(directory / "data", 24)
    arguments = ["train", data_directory, "--recipe", tiny_recipe, "--out", model_directory]
    subprocess.run([sys.executable, "-m", "freqseg", *arguments], check=True, capture_output=True)
    if cache_directory:
        shutil.copytree(model_directory, cache_directory, dirs_exist_ok=True)
    return model_directory
