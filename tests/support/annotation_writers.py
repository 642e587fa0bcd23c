"""Writers of one small project per annotation format, independent of the package's exporters.

Each project has the image `a` with the objects of `BOXES`, and the image `b` with no object.
"""

import json

import numpy as np
import pydicom
from support.annotation_sets import (
    HEIGHT,
    WIDTH,
    create_noise_image,
    write_dicom,
    write_image,
    write_json,
)

from freqseg.datasets import find_annotations
from freqseg.images import probe

CLASSES = ("polyp", "ulcer")
BOXES = [("polyp", 4, 8, 16, 20), ("ulcer", 26, 8, 16, 32), ("polyp", 4, 28, 16, 12)]
"""(class, top, left, height, width). The two polyps touch."""


def create_box_mask(top, left, height, width):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[top : top + height, left : left + width] = True
    return mask


def create_object_labels():
    return sum(label * create_box_mask(*box) for label, (_, *box) in enumerate(BOXES, start=1))


def list_corners(top, left, height, width, inset=0):
    """Return (x, y) corners along the pixel edges; with `inset=1`, the corner pixels' indices."""
    bottom, right = top + height - inset, left + width - inset
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def render_masks(images, annotations=None):
    """Return the annotation set, and its rendered masks by (file stem, frame)."""
    annotation_set = find_annotations(images, annotations)
    return annotation_set, {
        (image.path.stem, image.frame): image.render_mask(probe(image.path).shape)
        for image in annotation_set.images
    }


def write_images(directory):
    for seed, name in enumerate("ab"):
        write_image(directory / f"{name}.png", create_noise_image(seed))


def create_coco_document(segmentations=None):
    """`segmentations` is a list of (class name, COCO segmentation) for the image `a`."""
    if segmentations is None:
        segmentations = [(name, [np.ravel(list_corners(*box)).tolist()]) for name, *box in BOXES]
    size = {"height": HEIGHT, "width": WIDTH}
    return {
        "images": [
            {"id": 7, "file_name": "a.png", **size},
            {"id": 2, "file_name": "b.png", **size},
        ],
        "annotations": [
            {"image_id": 7, "category_id": 10 * CLASSES.index(name), "segmentation": segmentation}
            for name, segmentation in segmentations
        ],
        "categories": [{"id": 10, "name": "ulcer"}, {"id": 0, "name": "polyp"}],
    }


def write_coco(directory, segmentations=None):
    write_images(directory)
    write_json(directory / "objects.json", create_coco_document(segmentations))
    return directory / "objects.json"


def write_coco_panoptic(directory):
    write_images(directory)
    document = create_coco_document()
    segments = [
        {"id": label, "category_id": 10 * CLASSES.index(name)}
        for label, (name, *_) in enumerate(BOXES, start=1)
    ]
    document["annotations"] = [{"image_id": 7, "file_name": "ids.png", "segments_info": segments}]
    colours = create_object_labels()[..., None] * [1, 0, 0]
    write_image(directory / "segments" / "ids.png", colours.astype(np.uint8))
    write_json(directory / "segments.json", document)
    return directory / "segments.json"


def write_cvat(directory, shapes=None):
    write_images(directory / "images")
    shapes = shapes or "".join(
        f'<polygon label="{name}" points="{";".join(f"{x},{y}" for x, y in list_corners(*box))}"/>'
        for name, *box in BOXES
    )
    size = f'height="{HEIGHT}" width="{WIDTH}"'
    (directory / "annotations.xml").write_text(
        f"""<annotations><meta><job><labels>
          <label><name>polyp</name><color>#ff8000</color></label><label><name>ulcer</name></label>
        </labels></job></meta>
        <image name="a.png" {size}>{shapes}</image><image name="b.png" {size}/></annotations>"""
    )
    return directory / "annotations.xml"


def write_labelme(directory, shapes=None):
    write_images(directory)
    shapes = shapes or [{"label": name, "points": list_corners(*box, 1)} for name, *box in BOXES]
    for name, image_shapes in (("a", shapes), ("b", [])):
        size = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
        document = {"shapes": image_shapes, "imagePath": f"..\\old\\{name}.png", **size}
        write_json(directory / f"{name}.json", document)
    return directory / "a.json"


def write_yolo(directory):
    write_images(directory / "images" / "train")
    (label_directory := directory / "labels" / "train").mkdir(parents=True)
    (directory / "data.yaml").write_text("names: [polyp, ulcer]\n")
    lines = []
    for name, *box in BOXES:
        fractions = (np.array(list_corners(*box, 1)) + 0.5) / (WIDTH, HEIGHT)
        lines.append(" ".join(map(str, [CLASSES.index(name), *fractions.ravel()])))
    (label_directory / "a.txt").write_text("\n".join(lines))
    (label_directory / "b.txt").write_text("")
    return label_directory / "a.txt"


def create_feature(name, *rings):
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]},
        "properties": {"objectType": "annotation", "classification": {"name": name}},
    }


def write_geojson(directory, features=None):
    write_images(directory)
    features = features or [create_feature(name, list_corners(*box)) for name, *box in BOXES]
    write_json(directory / "a.png.geojson", features)
    write_json(directory / "b.geojson", {"type": "FeatureCollection", "features": []})
    return directory / "a.png.geojson"


def create_label_studio_result(kind, name, **value):
    size = {"original_height": HEIGHT, "original_width": WIDTH}
    return {"type": f"{kind}labels", "value": value | {f"{kind}labels": [name]}, **size}


def write_label_studio(directory, results=None):
    write_images(directory)
    results = results or [
        create_label_studio_result(
            "polygon", name, points=(100 * np.array(list_corners(*box)) / (WIDTH, HEIGHT)).tolist()
        )
        for name, *box in BOXES
    ]
    urls = ("/data/upload/3/0a1b2c3d-a.png", "/data/local-files/?d=set%201/b.png")
    tasks = [
        {"id": index, "annotations": [{"id": index, "result": result}], "data": {"image": url}}
        for index, (url, result) in enumerate(zip(urls, (results, []), strict=True))
    ]
    (directory / "project.json").write_text(json.dumps(tasks))
    return directory / "project.json"


def create_dataset(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def write_seg(path, names, frames, **attributes):
    """`frames` is a list of (segment number, bool mask, per-frame functional groups)."""
    masks = np.stack([mask for _, mask, _ in frames])
    seg = create_dataset(
        SOPClassUID=pydicom.uid.SegmentationStorage,
        SOPInstanceUID=pydicom.uid.generate_uid(),
        SegmentationType="BINARY",
        SegmentSequence=[
            create_dataset(SegmentNumber=number, SegmentLabel=name)
            for number, name in enumerate(names, start=1)
        ],
        PerFrameFunctionalGroupsSequence=[
            create_dataset(
                SegmentIdentificationSequence=[create_dataset(ReferencedSegmentNumber=number)],
                **groups,
            )
            for number, _, groups in frames
        ],
        PhotometricInterpretation="MONOCHROME2",
        PixelData=pydicom.pixels.pack_bits(masks),
        **dict(zip(("NumberOfFrames", "Rows", "Columns"), masks.shape, strict=True)),
        **{"SamplesPerPixel": 1, "BitsAllocated": 1, "BitsStored": 1, "PixelRepresentation": 0},
    )
    seg.update(attributes)
    seg.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def create_source_reference(uid, **attributes):
    source = create_dataset(ReferencedSOPInstanceUID=uid, **attributes)
    return {"DerivationImageSequence": [create_dataset(SourceImageSequence=[source])]}


def write_dicom_seg(directory):
    for index, name in enumerate("ab"):
        pixels = create_noise_image(index, (HEIGHT, WIDTH))
        write_dicom(directory / f"{name}.dcm", pixels, SOPInstanceUID=f"2.25.{index}")
    frames = [
        (number, create_box_mask(*box), create_source_reference("2.25.0"))
        for number, (_, *box) in enumerate(BOXES, start=1)
    ]
    frames.append((1, create_box_mask(0, 0, 0, 0), create_source_reference("2.25.1")))
    return write_seg(directory / "seg.dcm", [name for name, *_ in BOXES], frames)


WRITERS = {
    "coco": write_coco,
    "coco-panoptic": write_coco_panoptic,
    "cvat": write_cvat,
    "dicom-seg": write_dicom_seg,
    "geojson": write_geojson,
    "label-studio": write_label_studio,
    "labelme": write_labelme,
    "yolo": write_yolo,
}
"""Each returns the file that annotates the image `a`."""
