import numpy as np
import pytest
from support.images import create_blob
from support.studies import (
    create_small_study,
    create_stripe_mask,
    decide_case,
    get_stripe_width,
    read_table_rows,
    save_stripe_edit,
    write_random_image,
)

from freqseg.errors import FreqsegError
from freqseg.study import (
    CaseQuery,
    Edit,
    ImageLocation,
    WriteQueue,
    add_cases,
    add_comment,
    count_cases_by_status,
    get_case,
    list_cases,
    open_pixels,
    open_study,
    purge_case,
    set_groups,
)
from freqseg.study.storage.database import INCOMING_DIRECTORY


def test_purge_leaves_no_data_on_disk(tmp_path, isolated_data_directory):
    study, purged_id, other_id = create_small_study(tmp_path, ["Zyxwvut.png", "other.png"])
    save_stripe_edit(study, other_id, 3)
    set_groups(study, {purged_id: "Jkqjkqjk"})
    # Enough other rows that pages split and move while the case is there.
    for index in range(12):
        add_cases(study, [ImageLocation(tmp_path / f"{index}-{item}.png") for item in range(20)])
        add_comment(study, purged_id, "Qwzqwzqw " * (index + 1), "Ann")
        save_stripe_edit(study, purged_id, index + 5)
    case = decide_case(study, purged_id, reviewer="Vbnvbnvb")
    masks = [row[14] for row in read_table_rows(study, "revisions") if row[1] == purged_id]
    study.write_snapshot(study.directory / INCOMING_DIRECTORY / "from-afar.sqlite")
    queue = WriteQueue()
    queue.enqueue_edit(study, Edit(purged_id, create_stripe_mask(2), None), print)
    study.database_path.rename(tmp_path / "away")
    queue.flush_writes()
    (tmp_path / "away").rename(study.database_path)
    traces = [b"Zyxwvut", b"zyx", b"Qwzqwz", b"qwz", b"Jkqjkq", b"Vbnvbn", *masks]
    traces += [case.source_digest.encode(), case.perceptual_hash.encode()]
    assert all(trace in study.database_path.read_bytes() for trace in traces)
    assert len(list(isolated_data_directory.glob("unsaved/*"))) == 1

    purge_case(study, purged_id)
    remaining_bytes = b"".join(
        path.read_bytes() for path in study.directory.rglob("*") if path.is_file()
    )
    assert [trace for trace in traces if trace in remaining_bytes] == []
    assert not list(isolated_data_directory.glob("unsaved/*"))
    assert case.location.path.exists()
    study = open_study(study.directory)
    assert (get_stripe_width(study, other_id), count_cases_by_status(study)["approved"]) == (3, 0)
    assert [item.id for item in list_cases(study, CaseQuery(search_text="other"), 9)] == [other_id]
    with pytest.raises(FreqsegError, match="no longer"):
        get_case(study, purged_id)


def test_purge_deletes_embedded_image():
    open_result, _ = open_pixels(np.asarray(create_blob(1)[0]), "layer", None)
    purge_case(open_result.study, open_result.case.id)
    assert not list(open_result.study.directory.rglob("*.png"))


def test_purge_keeps_user_image_in_study_directory(tmp_path):
    study = open_study(tmp_path, create=True)
    path = write_random_image(tmp_path / "images" / "a.png", 0)
    purge_case(study, *add_cases(study, [ImageLocation(path)]))
    assert path.exists()
