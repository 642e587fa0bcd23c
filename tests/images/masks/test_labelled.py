import numpy as np
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import ndimage

from freqseg.images import IGNORE_LABEL, LabelledMask

LABELS = arrays(np.uint16, (6, 7), elements=st.sampled_from([0, 0, 1, 2, 3, IGNORE_LABEL]))
CLASS_TABLES = st.dictionaries(st.integers(1, 3), st.integers(1, 4))


@given(LABELS)
def test_instances_are_the_connected_components_of_each_class(labels):
    instances = LabelledMask(labels).to_instances()
    assert_array_equal(instances.to_semantic().labels, labels)
    expected_classes = [
        class_number
        for class_number in (1, 2, 3)
        for _ in range(ndimage.label(labels == class_number, np.ones((3, 3)))[1])
    ]
    assert sorted(instances.list_objects().values()) == expected_classes
    assert instances.max_label == len(expected_classes)


@given(LABELS, st.none() | CLASS_TABLES, CLASS_TABLES)
def test_class_mapping_matches_a_per_pixel_loop(labels, object_classes, new_class_by_class):
    expected = labels.copy()
    for index, label in np.ndenumerate(labels):
        if label not in (0, IGNORE_LABEL):
            class_number = label if object_classes is None else object_classes.get(label, 1)
            expected[index] = new_class_by_class.get(class_number, class_number)
    mask = LabelledMask(labels, object_classes).map_classes(new_class_by_class)
    assert_array_equal(mask.class_labels, expected)
