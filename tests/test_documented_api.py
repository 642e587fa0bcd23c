"""Every import path, name, parameter and option that the released manual shows still exists.

Names are strings, and module paths use slashes, so that no refactoring tool renames them along
with the code. Remove an entry only together with an upgrade step in the changelog.
"""

import inspect
import re
import shutil
from annotationlib import Format
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

# (module, name, positional argument count, keyword arguments)
CALLS = [
    ("", "correct", 2, "clicks label painted"),
    ("", "correct", 3, "label"),
    ("", "evaluate", 2, "spacing"),
    ("", "export_study", 2, "format"),
    ("", "fine_tune", 3, "minutes"),
    ("", "import_images", 2, "masks as_reference"),
    ("", "list_models", 0, ""),
    ("", "load_model", 1, "device fast"),
    ("", "load_recipe", 1, ""),
    ("", "open_study", 1, "create"),
    ("", "read_image", 1, "frame region level"),
    ("", "read_mask", 1, "legend read_as"),
    ("", "segment_files", 3, "progress cancelled"),
    ("", "split_study", 1, "pattern test"),
    ("", "train", 3, ""),
    ("", "write_back", 2, "dry_run"),
    ("comparison/options", "Options", 0, "models"),
    ("comparison/run", "compare", 3, ""),
    ("correction", "fill_holes", 1, ""),
    ("correction", "smooth", 1, "harmonics"),
    ("correction/prompts", "Box", 2, ""),
    ("correction/prompts", "Stroke", 1, "adds"),
    ("evaluation/batch", "evaluate", 2, "spacing"),
    ("evaluation/measurements", "measure", 3, ""),
    ("evaluation/measurements", "measure", 0, "labels spacing field_pixels"),
    ("evaluation/measurements", "visible_field", 0, "pixels"),
    ("images/label_store", "read_region", 2, ""),
    ("images/label_store", "write_region", 4, ""),
    ("images/mask_writers", "save_mask", 5, ""),
    ("images/mask_writers", "save_mask", 0, "path labels classes spacing image"),
    ("images/reading", "read_image", 1, "frame region level"),
    ("images/sources", "frame_times", 0, "path"),
    ("images/sources", "probe", 1, ""),
    ("inference/batches", "segment_files", 3, "progress cancelled"),
    ("inference/cluster", "on_cluster", 2, ""),
    ("inference/slides", "segment_slide", 3, "region progress cancelled"),
    ("inference/stacks", "segment_stack", 3, "frames progress cancelled"),
    ("spectra/filters", "Band", 0, "low"),
    ("spectra/filters", "Filter", 3, ""),
    ("training/synthetic/scenes", "scene", 0, "stage seed"),
]
NAMES = {
    "": "FreqsegError Model Model.segment Result Result.mask_at Result.mask Result.probability",
    "correction": "Ellipse carry delete_object drag_boundary draw_ellipse drop_specks fit_ellipse "
    "follow_motion grow keep_largest merge revert shrink snap_line snap_to_edge split",
    "images/lazy": "lazy_levels lazy_stack",
    "inference/worker": "",
    "networks/config": "MapSpec NetworkConfig NetworkConfig.maps NetworkConfig.downloads",
    "networks/network": "Network Network.forward Network.loss Network.stored_state",
    "networks/registry": "NETWORKS",
    "networks/scan/interface": "selective_scan",
    "spectra/filters": "Filter.apply",
    "spectra/scales": "PER_IMAGE",
}
# The manual names these without an import path.
ROOT_NAMES = "AmbiguousMask Cancelled groups_beside pair_images spacings_beside"
OPTIONS = {
    "compare": "out model recipe folds epochs split include-seen groups metric robustness "
    "spacing tolerance device",
    "evaluate": "json csv spacing tolerance one-class per-class subset read-truth-as",
    "export": "out format pseudonyms real-names blank clear-blanks key",
    "fine-tune": "out model minutes keep from-encoder recipe adopt device",
    "import": "masks groups spacing as-reference read-as",
    "measure": "images spacing out json scores score-column plot read-as",
    "merge": "",
    "models": "json",
    "relink": "",
    "report": "out case",
    "segment": "model out maps threshold microns-per-pixel device scheduler",
    "sensitivity": "model remove out json device",
    "split": "groups pattern val test duplicates no-duplicates official resolve start-over "
    "dry-run table folds",
    "synth": "out stage motion all split frames trajectories seed",
    "train": "recipe out start-from epochs minutes seed device devices",
    "write-back": "masks add overrule yes roll-back",
}


def import_path(path):
    return import_module(".".join(filter(None, ["freqseg", *path.split("/")])))


def get_export(path, name):
    return attrgetter(name)(import_path(path))


def find_missing_attributes(value, names):
    return [name for name in names.split() if not hasattr(value, name)]


@pytest.fixture
def project(tmp_path, monkeypatch):
    source = Path(__file__).with_name("stored_formats") / "format_1"
    monkeypatch.chdir(shutil.copytree(source, tmp_path / "project"))


@pytest.mark.parametrize(("path", "name", "positional_count", "keywords"), CALLS)
def test_documented_call_binds(path, name, positional_count, keywords):
    signature = inspect.signature(get_export(path, name), annotation_format=Format.STRING)
    bound = signature.bind(*range(positional_count), **dict.fromkeys(keywords.split()))
    assert len(bound.args) + len(bound.kwargs) == positional_count + len(keywords.split())


@pytest.mark.parametrize("path", NAMES)
def test_documented_names_exist(path):
    module = import_path(path)
    assert all(attrgetter(name)(module) is not None for name in NAMES[path].split())


def test_names_documented_without_a_path_are_in_the_root_package():
    assert not find_missing_attributes(import_path(""), ROOT_NAMES)


@pytest.mark.parametrize("name", OPTIONS)
def test_command_keeps_its_options(run_command, name):
    exit_code, help_text, _ = run_command(name, "--help")
    assert exit_code == 0
    assert {"help", *OPTIONS[name].split()} <= set(re.findall(r"--([a-z-]+)", help_text))


def test_image_and_measurement_attributes(project):
    header = get_export("images/sources", "probe")("depths/data/padded.dcm")
    assert not find_missing_attributes(header, "kind height width frames spacing group")
    image = get_export("", "read_image")("batch/inputs/a.png")
    pixels = attrgetter("pixels")(image)
    measure = get_export("evaluation/measurements", "measure")
    [measurement] = measure((pixels >= 140).astype("uint16"), None, pixels.size)
    assert not find_missing_attributes(measurement, "diameter perimeter circumference")
    assert attrgetter("area", "share")(measurement) == (196, pytest.approx(196 / 1280))


def test_inference_result_attributes(project):
    model = get_export("", "load_model")("model", "cpu")
    options = {"maps": True, "threshold": 0.5}
    result = attrgetter("segment")(model)("batch/inputs/a.png", **options)
    assert not find_missing_attributes(result, "mask mask_at probability maps notice")
    assert not find_missing_attributes(attrgetter("maps")(result)["rebuilt_mask"], "stages")
    report = get_export("", "segment_files")(model, ["batch/inputs/a.png"], "masks")
    assert not find_missing_attributes(report, "written reused failed")
    stack = get_export("inference/stacks", "segment_stack")(model, "batch/inputs/stack.tif", "s")
    assert not find_missing_attributes(stack, "masks areas result")


def test_evaluation_result_attributes(project):
    evaluation = get_export("", "evaluate")("batch/masks/a.png", "batch/masks/a.png")
    assert attrgetter("mean")(evaluation)["dice"] == 1
    assert not find_missing_attributes(evaluation, "problems")
    assert not find_missing_attributes(attrgetter("cases")(evaluation)[0], "scores")
    options = get_export("comparison/options", "Options")(**{"models": ["model"]})
    comparison = get_export("comparison/run", "compare")("objects/study", "results", options)
    assert attrgetter("mean")(comparison)("model", "dice")["mean"] == pytest.approx(0.866, abs=0.01)
    assert attrgetter("tests")(comparison) == []


def test_study_result_attributes(project):
    study = get_export("", "open_study")("objects/study")
    splits = get_export("", "split_study")(study, **{"pattern": "{group}_*", "test": 20})
    assert not find_missing_attributes(splits, "placements moves conflicts copies")
    preview = get_export("", "write_back")(study, "objects/data", **{"dry_run": True})
    assert not find_missing_attributes(preview, "changes problems apply")
    settings = {"recipe": "recipe.yaml", "minutes": 10_000}
    result = get_export("", "fine_tune")(study, "model", "finished_fine_tuning", **settings)
    assert "0.878" in attrgetter("verdict")(result)()
    assert "+0.012" in attrgetter("fair.statistics")(result)()
