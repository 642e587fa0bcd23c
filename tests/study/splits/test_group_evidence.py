"""Each kind of evidence that two cases show one patient keeps them in one split."""

import shutil
from collections import defaultdict

import numpy as np
from PIL import Image
from support.images import create_blob

import freqseg
from freqseg.study import list_all_cases

PATIENTS = "abcdefgh"


def write_case(path, seed, transform=np.asarray):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels, mask = create_blob(seed)
    Image.fromarray(transform(pixels)).save(path)
    Image.fromarray(transform(mask)).save(path.with_name(f"{path.stem}_mask.png"))


def write_visits(directory, visits):
    for visit in visits:
        for patient in PATIENTS:
            write_case(directory / f"{visit}{patient}.png", 256 * ord(visit) + ord(patient))


def write_patient_table(path, visits):
    rows = [f"{visit}{patient}.png,{patient}" for visit in visits for patient in PATIENTS]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["file,patient", *rows]))
    return path


def import_references(root, **options):
    study = freqseg.open_study(root / "study", create=True)
    freqseg.import_images(study, root / "data", as_reference=True, **options)
    return study


def assert_grouped_by(study, get_patient=lambda path: path.stem[1]):
    """The study's groups are exactly the patients, and each has one split and fold."""
    assignments = freqseg.split_study(study).placements
    assignments_by_patient = defaultdict(set)
    for case in list_all_cases(study):
        assignments_by_patient[get_patient(case.location.path)].add(assignments[case.id])
    assert [len(values) for values in assignments_by_patient.values()] == [1] * len(PATIENTS)
    assert len({assignment.group for assignment in assignments.values()}) == len(PATIENTS)


def test_patient_column_takes_precedence_over_group_column(tmp_path):
    write_visits(tmp_path / "data", "xy")
    stems = [visit + patient for patient in PATIENTS for visit in "xy"]
    rows = [f"{stem}.png,{stem[1]},diagnosis {index % 3}" for index, stem in enumerate(stems)]
    (tmp_path / "data" / "metadata.csv").write_text("\n".join(["file,patient,group", *rows]))
    assert_grouped_by(import_references(tmp_path))


def test_group_table_applies_to_later_imports(tmp_path):
    table_path = write_patient_table(tmp_path / "tables" / "patients.csv", "xy")
    write_visits(tmp_path / "data", "x")
    freqseg.split_study(import_references(tmp_path, groups=table_path))
    table_path.unlink()
    write_visits(tmp_path / "data", "y")
    assert_grouped_by(import_references(tmp_path))


def test_killed_import_keeps_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("freqseg.study.importing.importer._MAX_BATCH_CASES", 8)
    table_path = write_patient_table(tmp_path / "tables" / "patients.csv", "xyz")
    write_visits(tmp_path / "data", "xyz")

    def copy_committed_state(*progress):
        if not (tmp_path / "killed").exists() and list_all_cases(
            freqseg.open_study(tmp_path / "study")
        ):
            shutil.copytree(tmp_path / "study", tmp_path / "killed")

    import_references(tmp_path, groups=table_path, on_progress=copy_committed_state)
    killed_study = freqseg.open_study(tmp_path / "killed")
    assert len(list_all_cases(killed_study)) < 3 * len(PATIENTS)
    assert_grouped_by(killed_study)


def test_flipped_and_rotated_duplicates_share_a_group(tmp_path):
    transforms = {"w": np.asarray, "x": np.fliplr, "y": np.flipud, "z": np.rot90}
    for prefix, transform in transforms.items():
        for patient in PATIENTS:
            write_case(tmp_path / "data" / f"{prefix}{patient}.png", ord(patient), transform)
    assert_grouped_by(import_references(tmp_path))
