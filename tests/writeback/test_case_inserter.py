import json

import numpy as np
import pytest
from PIL import Image
from support.directories import list_changed_paths, read_directory_contents
from support.images import create_blob
from support.studies import write_random_image
from support.write_backs import (
    SHAPE,
    create_box_mask,
    find_case,
    import_dataset,
    read_pixels,
    save_correction,
)

from freqseg.errors import FreqsegError
from freqseg.study import (
    import_images,
    list_all_cases,
    open_study,
    set_groups,
)
from freqseg.writeback import roll_back, write_back


def add_approved_cases(study, root, count):
    for index in range(count):
        write_random_image(root / "new" / f"new{'abcdefgh'[index]}.bmp", 50 + index, SHAPE)
    import_images(study, root / "new")
    return [
        save_correction(study, case, create_box_mask())
        for case in list_all_cases(study)
        if case.name[:3] == "new"
    ]


def test_nnunet_dataset_receives_corrections_and_new_cases(tmp_path):
    dataset = tmp_path / "nnUNet_raw" / "Dataset007_Spots"
    (dataset / "labelsTr").mkdir(parents=True)
    cases = [f"spot_{index}" for index in range(5)]
    for index, case in enumerate(cases):
        write_random_image(dataset / "imagesTr" / f"{case}_0000.png", index, SHAPE)
        Image.fromarray(np.uint8(create_blob(index)[1])).save(dataset / "labelsTr" / f"{case}.png")
    write_random_image(dataset / "imagesTs" / "spot_9_0000.png", 9, SHAPE)
    labels = {"background": 0, "spot": 1, "rim": 2}
    (dataset / "dataset.json").write_text(json.dumps({"labels": labels, "numTraining": 5}))
    splits_path = tmp_path / "nnUNet_preprocessed" / dataset.name / "splits_final.json"
    splits_path.parent.mkdir(parents=True)
    splits_path.write_text(
        json.dumps([{"train": [*{*cases} - {name}], "val": [name]} for name in cases])
    )
    study = import_dataset(tmp_path, dataset, as_reference=True)
    save_correction(study, find_case(study, "spot_1"), create_box_mask(2))
    save_correction(study, find_case(study, "spot_9"), create_box_mask())
    grouped_case, _ = add_approved_cases(study, tmp_path, 2)
    set_groups(
        study, dict.fromkeys([grouped_case.id, find_case(study, "spot_3").id], "one patient")
    )
    old_contents = read_directory_contents(dataset), splits_path.read_bytes()
    assert write_back(study, dataset, add=True).problems == []
    assert list_changed_paths(old_contents[0], dataset) == [
        *["dataset.json", "imagesTr/newa_0000.png", "imagesTr/newb_0000.png"],
        *["labelsTr/newa.png", "labelsTr/newb.png", "labelsTr/spot_1.png"],
        *["labelsTs", "labelsTs/spot_9.png"],
    ]
    assert np.array_equal(read_pixels(dataset / "labelsTr" / "spot_1.png"), create_box_mask(2))
    assert np.array_equal(read_pixels(dataset / "labelsTr" / "newa.png"), create_box_mask())
    assert np.array_equal(read_pixels(dataset / "imagesTr" / "newa_0000.png"), create_blob(50)[0])
    assert json.loads((dataset / "dataset.json").read_text())["numTraining"] == 7
    folds = json.loads(splits_path.read_text())
    assert all(sorted(fold["train"] + fold["val"]) == ["newa", "newb", *cases] for fold in folds)
    assert all(("newa" in fold["val"]) == ("spot_3" in fold["val"]) for fold in folds)
    assert sum("newb" in fold["val"] for fold in folds) == 1
    assert not write_back(study, dataset, add=True).changes
    roll_back(study)
    assert (read_directory_contents(dataset), splits_path.read_bytes()) == old_contents


@pytest.mark.parametrize("layout", ["directories", "lists", "names"])
def test_new_case_joins_the_split_of_its_group(tmp_path, layout):
    dataset = tmp_path / "data"
    name = {"directories": "{0}/{1}/{2}", "lists": "{1}/{2}", "names": "{1}/{0}_{2}"}[layout]
    for index, split in enumerate(["train", "test"]):
        write_random_image(
            dataset / f"{name.format(split, 'images', f'old{index}')}.jpg", index, SHAPE
        )
        mask = dataset / f"{name.format(split, 'masks', f'old{index}')}_seg.png"
        mask.parent.mkdir(exist_ok=True)
        Image.fromarray(create_blob(index)[1]).save(mask)
        if layout == "lists":
            (dataset / f"{split}.txt").write_text(f"images/old{index}.jpg")
    study = open_study(tmp_path / "study", create=True)
    (new,) = add_approved_cases(study, tmp_path, 1)
    with pytest.raises(FreqsegError, match="not in the study"):
        write_back(study, dataset, add=True)
    import_images(study, dataset)
    old = next(case for case in list_all_cases(study) if "old1" in case.name)
    set_groups(study, {new.id: "one", old.id: "one"})
    write_back(study, dataset, add=True)
    assert (dataset / f"{name.format('test', 'images', 'newa')}.jpg").is_file()
    assert np.array_equal(
        read_pixels(dataset / f"{name.format('test', 'masks', 'newa')}_seg.png"), create_box_mask()
    )
    if layout == "lists":
        assert (dataset / "test.txt").read_text().split() == ["images/old1.jpg", "images/newa.jpg"]
    save_correction(study, new, create_box_mask()[::-1])
    assert [change.kind for change in write_back(study, dataset, add=True).changes] == ["replaced"]
