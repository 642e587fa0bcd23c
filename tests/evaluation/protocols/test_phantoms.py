"""The protocols against analytic values."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import ellipe
from support.phantoms import compute_heart_volume_ml, create_ellipse, create_heart

from freqseg.evaluation import PROTOCOLS, ProtocolFrame, suggest_protocol
from freqseg.images import IGNORE_LABEL, LabelledMask
from freqseg.models import find_bundled_models, find_model, read_card

ANGLES = st.floats(0, 360)
SPACINGS = st.tuples(st.floats(0.15, 0.4), st.floats(0.15, 0.4))


def create_frame(protocol, name, labels, spacing, frame=None, class_names=(), **marks):
    analyses = PROTOCOLS[protocol].analyze_frame(LabelledMask(labels), class_names, spacing)
    return ProtocolFrame(name, Path(name), frame, analyses, **marks)


def summarize_to_rows(protocol, frames):
    return [result.to_row() for result in PROTOCOLS[protocol].summarize_frames(frames)]


def measure_row(protocol, labels, spacing):
    return summarize_to_rows(protocol, [create_frame(protocol, "a.png", labels, spacing)])[0]


@given(st.floats(25, 55), st.floats(0.7, 0.9), SPACINGS, ANGLES)
def test_head_circumference_is_within_0_3_percent(semi_major, ratio, spacing, degrees):
    row = measure_row(
        "fetal-head", create_ellipse(semi_major, ratio * semi_major, spacing, degrees), spacing
    )
    assert row["hc_mm"] == pytest.approx(4 * semi_major * ellipe(1 - ratio**2), rel=0.003)
    assert row["bpd_mm"] == pytest.approx(2 * ratio * semi_major, rel=0.003)
    assert row["ofd_mm"] == pytest.approx(2 * semi_major, rel=0.003)


@pytest.mark.parametrize(("hc_mm", "expected_days"), [(50, None), (175, 140.1), (400, None)])
def test_gestational_age_is_given_only_in_hadlock_range(hc_mm, expected_days):
    radius, spacing = hc_mm / (2 * np.pi), (hc_mm / 1000, hc_mm / 1000)
    row = measure_row("fetal-head", create_ellipse(radius, radius, spacing), spacing)
    assert row["ga_days"] == pytest.approx(expected_days, abs=0.3)
    assert ("12 to 42 weeks" in row["problem"]) == (expected_days is None)


@given(SPACINGS, ANGLES)
def test_lesion_axes_and_area(spacing, degrees):
    row = measure_row("lesion", create_ellipse(20, 8, spacing, degrees), spacing)
    assert (row["long_axis_mm"], row["short_axis_mm"]) == pytest.approx((40, 16), abs=0.5)
    assert (row["area_mm2"], row["count"]) == pytest.approx((np.pi * 160, 1), rel=0.01)


def test_lesions_are_measured_by_class_and_by_object():
    labels = np.zeros((40, 60), np.uint16)
    labels[5:15, 5:15], labels[5:15, 15:45], labels[25:30, 5:10], labels[35:] = (
        1,
        2,
        3,
        IGNORE_LABEL,
    )
    mask = LabelledMask(labels, {1: 1, 2: 1, 3: 3})
    analyses = PROTOCOLS["lesion"].analyze_frame(mask, ["polyp", "ulcer", "scar"], None)
    actual = [(item.class_name, *(q.value for q in item.quantities[2:])) for item in analyses]
    assert actual == [("polyp", 400, 2), ("ulcer", 0, 0), ("scar", 25, 1)]


@settings(max_examples=15)
@given(SPACINGS, ANGLES, SPACINGS, ANGLES)
def test_volumes_are_within_2_percent_and_ef_within_1_point(spacing_4, angle_4, spacing_2, angle_2):
    sizes = {"ED": (80, 25, 22), "ES": (68, 18, 15)}
    frames = []
    for phase, (length, radius_4, radius_2) in sizes.items():
        views = (("4CH", radius_4, spacing_4, angle_4), ("2CH", radius_2, spacing_2, angle_2))
        for view, radius, spacing, degrees in views:
            labels = create_heart(length, radius, spacing, degrees)
            frames.append(create_frame("echo", f"patient9_{view}_{phase}.png", labels, spacing))
    [row] = summarize_to_rows("echo", frames)
    edv, esv = (compute_heart_volume_ml(*size) for size in sizes.values())
    assert (row["name"], row["method"].endswith(", biplane")) == ("patient9", True)
    assert (row["edv_ml"], row["esv_ml"]) == pytest.approx((edv, esv), rel=0.02)
    assert row["ef_percent"] == pytest.approx(100 * (1 - esv / edv), abs=1)


@pytest.mark.parametrize("kept_labels", [(1,), (1, 2), (1, 3)])
def test_single_plane_volume_needs_only_the_cavity(kept_labels):
    frames, spacing = [], (0.3, 0.2)
    for phase, size in (("ED", (80, 25)), ("ES", (68, 18))):
        labels = create_heart(*size, spacing, 200)
        labels *= np.isin(labels, kept_labels)
        frames.append(create_frame("echo", f"p_A4C_{phase}.png", labels, spacing))
    [row] = summarize_to_rows("echo", frames)
    assert row["edv_ml"] == pytest.approx(compute_heart_volume_ml(80, 25, 25), rel=0.02)
    assert "single-plane 4CH" in row["method"]
    assert ("no mitral plane" in row["method"]) == (kept_labels == (1,))


def create_cine(name, radii, marks_by_frame=None):
    return [
        create_frame(
            "echo",
            name,
            create_heart(70, radius, (1, 1)),
            (1, 1),
            index,
            **(marks_by_frame or {}).get(index, {}),
        )
        for index, radius in enumerate(radii)
    ]


def test_phases_come_from_the_area_curve_unless_they_are_marked():
    radii = [23, 25, 24, 5, 21, 18, 16, 17, 20]  # Frame 3 is a faulty mask.
    [row] = summarize_to_rows("echo", create_cine("clip.mp4", radii))
    assert (row["ed_frame"], row["es_frame"]) == (1, 6)
    [row] = summarize_to_rows("echo", create_cine("clip.mp4", radii, {7: {"phase": "ES"}}))
    assert (row["ed_frame"], row["es_frame"]) == (1, 7)
    [row] = summarize_to_rows(
        "echo", create_cine("clip.mp4", radii, {6: {"phase": "ED"}, 1: {"phase": "ES"}})
    )
    assert (row["ef_percent"], "not less than" in row["problem"]) == (None, True)


@pytest.mark.parametrize(
    ("names", "views", "expected_planes"),
    [
        (["a/p1_4CH.avi", "a/p1_2CH.avi"], ["", ""], ["biplane"]),
        (["A4C/p1.avi", "A2C/p1.avi"], ["", ""], ["biplane"]),
        (["a/IM1.dcm", "a/IM2.dcm"], ["4CH", "2CH"], ["biplane"]),
        (["a/IM1.dcm", "a/IM2.dcm"], ["", ""], ["single-plane"] * 2),
        (["a/p1_4CH.avi", "b/p1_2CH.avi"], ["", ""], ["single-plane"] * 2),
        (["a/p1_4CH.avi", "a/p2_2CH.avi"], ["", ""], ["single-plane"] * 2),
        (["a/IM1.dcm", "a/IM2.dcm", "a/IM3.dcm"], ["4CH", "2CH", "2CH"], ["single-plane"] * 3),
    ],
)
def test_views_are_paired_only_if_the_exam_is_unambiguous(names, views, expected_planes):
    frames = [
        frame
        for name, view in zip(names, views, strict=True)
        for frame in create_cine(name, [25, 18], {0: {"view": view}})
    ]
    rows = summarize_to_rows("echo", frames)
    assert [row["method"].split(", ")[1].split()[0] for row in rows] == expected_planes


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("labels", [np.zeros((9, 9)), np.eye(9), create_heart(70, 20, (1, 1))])
def test_no_calibration_gives_no_physical_units(protocol, labels):
    frames = [
        create_frame(protocol, f"p_{phase}.png", labels.astype(np.uint16), None)
        for phase in ("ED", "ES")
    ]
    results = PROTOCOLS[protocol].summarize_frames(frames)
    quantities = [quantity for result in results for quantity in result.quantities]
    assert quantities
    assert all(item.value is None or item.unit in ("px", "percent", "") for item in quantities)
    assert all(result.method and result.class_name for result in results)


def test_protocol_is_suggested_by_class_names():
    class_names = [["fetal head"], ["left ventricle", "myocardium"], ["RV", "LV"], ["femoral head"]]
    assert list(map(suggest_protocol, class_names)) == ["fetal-head", "echo", "echo", "lesion"]


@pytest.mark.parametrize(("marks", "expected_frame"), [({}, None), ({1: {"phase": "ES"}}, 1)])
def test_named_images_take_precedence_over_an_unmarked_loop(marks, expected_frame):
    frames = create_cine("p_4CH_sequence.nii", [25, 20, 17], marks)
    for phase, radius in (("ED", 24), ("ES", 18)):
        labels = create_heart(70, radius, (1, 1))
        frames.append(create_frame("echo", f"p_4CH_{phase}.png", labels, (1, 1)))
    [row] = summarize_to_rows("echo", frames)
    assert row.get("es_frame_4ch") == expected_frame


def test_every_bundled_card_suggests_the_protocol_of_its_target():
    for name in find_bundled_models():
        expected = {"head": "fetal-head", "cardiac": "echo"}.get(name.split("-")[-1], "lesion")
        assert suggest_protocol(read_card(find_model(name)).classes) == expected, name
