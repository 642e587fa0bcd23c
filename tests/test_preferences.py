from pathlib import Path

from freqseg.preferences import MAX_RECENT_STUDY_COUNT, Preferences


def list_recent_sources():
    return [item.source_path.name for item in Preferences.load_settings().recent_studies]


def test_reopened_study_moves_to_the_front_and_keeps_its_source():
    Preferences.add_recent_study(Path("studies/1"), Path("scans"))
    Preferences.add_recent_study(Path("studies/2"), Path("photos"))
    Preferences.add_recent_study(Path("studies/1"), Path("studies/1"))
    assert list_recent_sources() == ["scans", "photos"]
    assert Path(Preferences.load_settings().last_study) == Path("studies/1")


def test_oldest_study_is_dropped_at_the_limit():
    names = [f"study{index}" for index in range(MAX_RECENT_STUDY_COUNT + 1)]
    for name in names:
        Preferences.add_recent_study(Path(name), Path(name))
    assert list_recent_sources() == names[:0:-1]
