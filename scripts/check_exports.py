"""Export a dataset in every format, and read each back with its consumer's own code.

    pip install nnunetv2 ome-zarr ome-zarr-models shapely
    python scripts/check_exports.py [IMAGES_WITH_MASKS...]

Without a directory it uses generated cases: rings, small islands, noise, an empty mask, and both
greyscale and colour images.
DICOM SEG is checked on pydicom's own files. QuPath is not run: Shapely, whose GEOS is a port of
QuPath's geometry library, checks that the polygons are valid and which pixels they cover.
"""

import csv
import json
import os
import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from freqseg import export_study, import_images, open_study
from freqseg.images import write_png_mask
from freqseg.study import select_export_cases


def generate_dataset(directory):
    generator = np.random.default_rng(0)
    (directory / "images").mkdir(parents=True)
    for index in range(16):
        shape = (1100, 1301) if index == 1 else (90 + index, 121)
        pixels = cv2.resize(generator.integers(256, size=(16, 16, 3), dtype=np.uint8), shape[::-1])
        labels = np.zeros(shape, np.uint16)
        if index:
            cv2.circle(labels, (40, 40), 10 + index, 1, 6)
            cv2.circle(labels, (40, 40), 5, 2, -1)
            labels[-30:, -30:] = 3 * (generator.random((30, 30)) < index / 17)
        Image.fromarray(pixels if index % 3 else pixels[..., 0]).save(
            directory / "images" / f"case {index}.é.png"
        )
        write_png_mask(directory / "masks" / f"case {index}.é.png", labels, 3)
    return directory


def convert_to_rgb(pixels):
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def read_nnunet(directory, rows, study):
    from nnunetv2.experiment_planning.verify_dataset_integrity import verify_dataset_integrity
    from nnunetv2.imageio.natural_image_reader_writer import NaturalImage2DIO

    verify_dataset_integrity(str(directory), num_processes=1)
    reader = NaturalImage2DIO()
    for row in rows:
        image = reader.read_images([directory / row["image"]])[0][:, 0]
        image = np.moveaxis(image, 0, -1) if len(image) == 3 else image[0]
        yield image, reader.read_seg(directory / row["mask"])[0][0, 0]


def read_coco(directory, rows, study):
    from pycocotools.coco import COCO

    coco_by_name = {name: COCO(directory / name) for name in {row["annotations"] for row in rows}}
    for row in rows:
        document = coco_by_name[row["annotations"]]
        [image] = [
            record
            for record in document.imgs.values()
            if record["file_name"] == f"{row['name']}.png"
        ]
        decoded_labels = np.zeros((image["height"], image["width"]), int)
        for record in document.imgToAnns[image["id"]]:
            decoded_labels += document.annToMask(record) * record["category_id"]
        yield np.asarray(Image.open(directory / row["image"])), decoded_labels


def read_ome_zarr(directory, rows, study):
    import zarr
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Label, Reader
    from ome_zarr_models.v05 import Image as Schema

    for row in rows:
        Schema.from_zarr(zarr.open_group(directory / row["image"], mode="r"))
        image, *other_nodes = Reader(parse_url(directory / row["image"]))()
        [labels] = [node for node in other_nodes if node.load(Label)]
        assert len(labels.data) == len(image.data)
        pixels = np.asarray(image.data[0])
        yield np.moveaxis(pixels, 0, -1) if pixels.ndim == 3 else pixels, np.asarray(labels.data[0])


def read_geojson(directory, rows, study):
    import shapely

    for row in rows:
        pixels = np.asarray(Image.open(directory / row["image"]))
        decoded_labels = np.zeros(pixels.shape[:2], int)
        for feature in json.loads((directory / row["mask"]).read_text())["features"]:
            shape = shapely.geometry.shape(feature["geometry"])
            assert shape.is_valid, shapely.is_valid_reason(shape)
            left, top, right, bottom = map(int, shape.bounds)
            row_centres, column_centres = np.mgrid[top:bottom, left:right] + 0.5
            label = study.classes.index(feature["properties"]["classification"]["name"]) + 1
            decoded_labels[top:bottom, left:right] += label * shapely.contains_xy(
                shape, column_centres, row_centres
            )
        yield pixels, decoded_labels


def read_dicom_seg(directory, rows, study):
    import highdicom

    for row in rows:
        document = highdicom.seg.segread(directory / row["mask"])
        sources = [uids[2] for uids in document.get_source_image_uids()]
        yield None, document.get_pixels_by_source_instance(sources, combine_segments=True)[0]


def check_formats(study, output_directory, readers):
    """Print one line for each format, and return the number of cases that differ."""
    case_by_stem = {export_case.stem: export_case for export_case in select_export_cases(study)[0]}
    mismatch_count = 0
    for format_name, reader in readers.items():
        result = export_study(
            study, output_directory / format_name, format_name, display_pixels=True
        )
        with (result.directory / "manifest.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        match_count = 0
        with redirect_stdout(StringIO()):
            for row, (image, mask) in zip(rows, reader(result.directory, rows, study), strict=True):
                case = case_by_stem[row["name"]]
                pixels, expected = case.load_image(), case.load_mask()
                labels = expected.labels if format_name == "ome-zarr" else expected.class_labels
                match_count += np.array_equal(mask, labels) and (
                    image is None or np.array_equal(convert_to_rgb(image), convert_to_rgb(pixels))
                )
        print(
            f"  {format_name:10}{match_count} of {len(case_by_stem)} cases are identical",
            flush=True,
        )
        mismatch_count += len(case_by_stem) - match_count
    return mismatch_count


def write_dicom_dataset(directory):
    from pydicom.data import get_testdata_file

    from freqseg import read_image

    (directory / "images").mkdir(parents=True)
    for name in ("CT_small", "MR_small", "examples_palette", "examples_rgb_color"):
        path = directory / "images" / f"{name}.dcm"
        path.write_bytes(Path(get_testdata_file(path.name, download=False)).read_bytes())
        write_png_mask(
            directory / "masks" / f"{name}.png",
            convert_to_rgb(read_image(path).pixels)[..., 0] > 100,
        )
    return directory


def main(root, directories):
    readers = {
        "nnunet": read_nnunet,
        "coco": read_coco,
        "ome-zarr": read_ome_zarr,
        "geojson": read_geojson,
    }
    jobs = [
        (directory, readers) for directory in directories or [generate_dataset(root / "generated")]
    ]
    jobs.append((write_dicom_dataset(root / "pydicom"), {"dicom-seg": read_dicom_seg}))
    mismatch_count = 0
    for index, (directory, job_readers) in enumerate(jobs):
        print(directory.name, flush=True)
        study = open_study(root / str(index) / "study", create=True)
        import_images(study, directory, as_reference=True)
        mismatch_count += check_formats(study, root / str(index), job_readers)
        messages = export_study(study, root / str(index) / "yolo", "yolo").messages
        print(f"  {'yolo':10}{next(message for message in messages if 'loss' in message)}")
    return mismatch_count


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["FREQSEG_HOME"] = temporary_directory
        sys.exit(main(Path(temporary_directory).resolve(), list(map(Path, sys.argv[1:]))) > 0)
