"""Time and peak memory of importing a generated COCO set, next to converting it to masks.

Usage: python benchmarks/coco_import.py [IMAGE_COUNT...] [--directory DIR]

The baselines are a pycocotools loop and, if it is installed, Datumaro. They only write PNG masks;
the import also decodes and hashes every image.
"""

import argparse
import contextlib
import importlib.util
import io
import json
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from timing import measure_seconds

HEIGHT, WIDTH, OBJECT_COUNT = 480, 640, 7
ANNOTATION_PATH = Path("annotations", "instances_default.json")


def write_dataset(directory: Path, image_count: int) -> None:
    generator = np.random.default_rng(0)
    images, annotations = [], []
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    image_directory = directory / "images" / "default"
    image_directory.mkdir(parents=True)
    (directory / "annotations").mkdir()
    for index in range(image_count):
        coarse_image = Image.fromarray(generator.integers(0, 255, (12, 16, 3), np.uint8))
        coarse_image.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR).save(
            image_directory / f"{index}.jpg"
        )
        images.append({"id": index, "file_name": f"{index}.jpg", "height": HEIGHT, "width": WIDTH})
        for _ in range(OBJECT_COUNT):
            polygon = generator.uniform(70, 410, 2) + generator.uniform(15, 60, 2) * circle
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": index,
                    "category_id": int(generator.integers(1, 4)),
                    "segmentation": [polygon.round(1).ravel().tolist()],
                    "iscrowd": 0,
                    "bbox": [*polygon.min(axis=0), *np.ptp(polygon, axis=0)],
                }
            )
    categories = [{"id": number, "name": f"organ {number}"} for number in (1, 2, 3)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (directory / ANNOTATION_PATH).write_text(json.dumps(document))


def import_dataset(data: Path, output_directory: Path) -> None:
    from freqseg.cli.application import app

    with contextlib.redirect_stdout(io.StringIO()) as output:
        app(["import", str(output_directory), str(data)], standalone_mode=False)
    assert re.match(r"(\d+) cases, \1 new masks", output.getvalue())


def convert_with_pycocotools(data: Path, output_directory: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(data / ANNOTATION_PATH)
    for image_id, annotations in coco.imgToAnns.items():
        labels = np.zeros((HEIGHT, WIDTH), np.uint8)
        for annotation in annotations:
            labels[coco.annToMask(annotation) > 0] = annotation["category_id"]
        Image.fromarray(labels).save(output_directory / f"{image_id}.png")


def convert_with_datumaro(data: Path, output_directory: Path) -> None:
    import datumaro

    dataset = datumaro.Dataset.import_from(str(data), "coco_instances")
    dataset.transform("polygons_to_masks")
    dataset.export(
        str(output_directory / "voc"), "voc_segmentation", label_map="source", save_media=False
    )
    assert any(output_directory.glob("voc/SegmentationClass/*.png"))


METHODS = {"import": import_dataset, "pycocotools": convert_with_pycocotools}
if importlib.util.find_spec("datumaro"):
    METHODS["datumaro"] = convert_with_datumaro


def compare_methods(directory: Path, image_counts: list[int]) -> None:
    for count in image_counts:
        if not ((data := directory / str(count)) / ANNOTATION_PATH).exists():
            write_dataset(data, count)
        print(f"{count} images", flush=True)
        for method in METHODS:  # One process each, for a separate peak memory.
            command = [sys.executable, __file__, "--method", method, "--directory", data]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_counts", type=int, nargs="*", default=[500, 5000])
    parser.add_argument("--directory", type=Path, help="Keeps the generated sets between runs.")
    parser.add_argument("--method", choices=METHODS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        if arguments.method:
            seconds = measure_seconds(lambda: METHODS[arguments.method](arguments.directory, root))
            usage = resource.getrusage(resource.RUSAGE_SELF)
            print(
                f"  {arguments.method:12} {seconds:6.1f} s, "
                f"CPU {usage.ru_utime + usage.ru_stime:6.1f} s, {usage.ru_maxrss / 1024:4.0f} MB"
            )
        else:
            compare_methods(arguments.directory or root, arguments.image_counts)
