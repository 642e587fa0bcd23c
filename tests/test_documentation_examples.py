"""Every Python example in README.md and docs/ runs.

Each runs in an empty directory with the inputs of `INPUT_WRITERS` that it names in quotes, and may
use the variables of `ExampleVariables` without defining them. Bundled recipes train for one epoch.
"""

import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image
from support.dicom import write_dicom
from support.images import create_blob, write_blobs
from support.videos import write_video

import freqseg
from freqseg.training import recipe as recipe_module

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{path.name}-{number}": code
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(
        re.findall(r"^```python\n(.*?)^```", path.read_text(encoding="utf-8"), re.S | re.M), start=1
    )
}
CASE_COUNT = 14
SHAPE = (240, 320)


def write_image(path):
    Image.fromarray(create_blob(0, SHAPE)[0]).save(path)


def write_dataset(path):
    return write_blobs(path, CASE_COUNT)


def write_image_directory(path):
    write_blobs(Path(f"{path}-source"), 2).joinpath("images").rename(path)


def write_mask_directory(path):
    write_blobs(Path(f"{path}-source"), 2).joinpath("masks").rename(path)


def write_images_and_masks(path):
    source = write_dataset(Path(f"{path}-source"))
    (source / "images").rename(path)
    (source / "masks").rename("masks")


def write_study(path):
    study = freqseg.open_study(path, create=True)
    freqseg.import_images(study, write_dataset(Path(f"{path}-source")), as_reference=True)
    return study


def write_clip(path):
    write_video(path, [create_blob(index // 50, (48, 64))[0] for index in range(200)])


def write_blank_slide(path):
    """24,576 x 12,288 px of background, in three levels."""
    tile = zlib.compress(bytes([240]) * 3 * 512**2)
    with tifffile.TiffWriter(path) as writer:
        for factor in (1, 2, 4):
            row_count, column_count = 48 // factor, 24 // factor
            writer.write(
                iter([tile] * row_count * column_count),
                shape=(512 * row_count, 512 * column_count, 3),
                dtype=np.uint8,
                tile=(512, 512),
                compression="zlib",
                subfiletype=int(factor > 1),
                resolution=(20_000 / factor,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )


INPUT_WRITERS = {
    "clip.mp4": write_clip,
    "colon.svs": write_blank_slide,
    "echo.dcm": lambda path: write_dicom(path, 0, frames=13),
    "frame.jpg": write_image,
    "kvasir-seg": write_dataset,
    "my-data": write_dataset,
    "photos": write_images_and_masks,
    "polyp.onnx": lambda path: freqseg.export_model("fbnet-polyp", path),
    "predicted": write_mask_directory,
    "scans": write_image_directory,
    "study": write_study,
    "truth": write_mask_directory,
}


class ExampleVariables(dict):
    """The names that the surrounding text introduces, created on first use."""

    def __init__(self, model_directory):
        self.factories = {
            "freqseg": lambda: freqseg,
            "image": lambda: create_blob(0, SHAPE)[0],
            "mask": lambda: create_blob(0, SHAPE)[1].astype(np.uint16),
            "model": lambda: freqseg.load_model(model_directory),
            "study": lambda: write_study(Path("open-study")),
        }

    def __missing__(self, name):
        return self.setdefault(name, self.factories[name]())


@pytest.fixture
def short_recipes(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("recipes")
    for name in ("fbnet-compact", "fbnet-paper", "fine-tune"):
        fields = {"network": "fbnet", "preset": "tiny", "preprocessing": {"size": 64}}
        fields |= {"pretrained": False, "epochs": 1, "batch_size": 2, "precision": "32-true"}
        (directory / f"{name}.yaml").write_text(yaml.safe_dump(fields))
    paths = recipe_module.list_bundled_recipes() | {path.stem: path for path in directory.iterdir()}
    monkeypatch.setattr(recipe_module, "list_bundled_recipes", lambda: paths)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(name, tmp_path, monkeypatch, tiny_model, short_recipes):
    code = EXAMPLES[name]
    monkeypatch.chdir(tmp_path)
    for input_name, write_input in INPUT_WRITERS.items():
        if f'"{input_name}"' in code:
            write_input(Path(input_name))
    if '"my-model"' in code and not re.search(r"\b(train|fine_tune|save)\(", code):
        shutil.copytree(tiny_model, "my-model")
        card_path = Path("my-model", "card.json")
        card_path.write_text(card_path.read_text().replace(f'"{tiny_model.name}"', '"my-model"'))
    exec(compile(code, name, "exec"), ExampleVariables(tiny_model))
