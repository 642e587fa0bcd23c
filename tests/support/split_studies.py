"""Studies of reference masks, and their split assignments."""

from PIL import Image
from support.images import create_blob
from support.studies import SHAPE, write_random_image

from freqseg.study import (
    assign_and_store_splits,
    import_images,
    list_all_cases,
    open_study,
)


def write_dataset(directory, names, first_seed=0):
    for seed, name in enumerate(names, first_seed):
        path = write_random_image(directory / f"{name}.png", seed)
        Image.fromarray(create_blob(seed, SHAPE)[1]).save(path.with_name(f"{path.stem}_mask.png"))
    return directory


def import_datasets(root, *directories):
    study = open_study(root / "study", create=True)
    for directory in directories:
        assert import_images(study, directory, as_reference=True).errors == []
    return study


def get_assignments(study):
    """Return the assignments by file stem."""
    assignments = assign_and_store_splits(study)
    cases = [case for case in list_all_cases(study) if case.id in assignments]
    return {case.location.path.stem: assignments[case.id] for case in cases}


def get_splits(study):
    return {name: assignment.split for name, assignment in get_assignments(study).items()}
