import pytest
from support.studies import create_small_study, create_stripe_mask

from freqseg.errors import FreqsegError
from freqseg.images import GREEN, ORANGE
from freqseg.study import (
    Edit,
    add_class,
    list_classes,
    remove_last_class,
    save_edit,
    update_class,
)


def test_classes_keep_colours_when_renamed_and_cannot_be_removed_while_in_use(tmp_path):
    study, case_id, *_ = create_small_study(tmp_path)
    assert [add_class(study, name) for name in ("wall", "spare")] == [2, 3]
    update_class(study, 1, colour=GREEN)
    update_class(study, 1, "  left   ventricle ")
    save_edit(study, Edit(case_id, create_stripe_mask(4) * 2, None))
    remove_last_class(study)
    with pytest.raises(FreqsegError, match="in use"):
        remove_last_class(study)
    for name in ("WALL", " ", "Background"):
        with pytest.raises(FreqsegError, match="must be unique"):
            add_class(study, name)
    assert list_classes(study) == [("left ventricle", GREEN), ("wall", ORANGE)]
    assert study.classes == ("left ventricle", "wall")
