"""Migrating format 1. tests/stored_formats checks the contents of the migrated studies."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from freqseg.images import IGNORE_LABEL
from freqseg.study import (
    StorageError,
    Study,
    add_class,
    list_all_cases,
    load_labelled_mask,
    merge_studies,
    open_study,
    purge_case,
)
from freqseg.study.storage.compression import compress_array
from freqseg.study.storage.migration import BACKUP_FILE, read_format_version

FIXTURES = Path(__file__).parents[2] / "stored_formats" / "format_1"
KILLED_MIGRATION_SCRIPT = """
import os, sys
from freqseg.study import open_study
from freqseg.study.storage import migration

def spill_and_exit(connection):
    connection.execute("PRAGMA cache_size = 1")
    connection.execute("UPDATE revisions SET labels = zeroblob(99999)")
    os._exit(9)

migration._renumber_ignore_label = spill_and_exit
open_study(sys.argv[1])
"""


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(FIXTURES / "objects", tmp_path / "objects") / "study"


def dump_rows(path, table):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"SELECT * FROM {table}").fetchall()


def load_first_mask(study):
    return load_labelled_mask(study, list_all_cases(study)[0].heads[1])


def test_object_ids_stay_objects_when_a_class_is_added(directory):
    study = open_study(directory)
    add_class(study, "vessel")
    assert study.settings.has_instances
    assert load_first_mask(study).list_objects() == {1: 1, 2: 1, 4: 1}


def test_classes_stay_semantic(tmp_path):
    study = open_study(shutil.copytree(FIXTURES / "classes" / "study", tmp_path / "study"))
    assert not study.settings.has_instances
    assert load_first_mask(study).list_objects() == {1: 1, 2: 2}


def test_killed_migration_leaves_format_1_and_the_next_keeps_a_backup(directory):
    revisions = dump_rows(directory / "study.sqlite", "revisions")
    process = subprocess.run([sys.executable, "-c", KILLED_MIGRATION_SCRIPT, directory])
    assert process.returncode == 9
    assert read_format_version(directory / "study.sqlite") == 1
    study = open_study(directory)
    assert read_format_version(study.database_path) == 2
    assert [row[:15] for row in dump_rows(study.database_path, "revisions")] == revisions
    assert dump_rows(directory / BACKUP_FILE, "revisions") == revisions
    purge_case(study, list_all_cases(study)[0].id)
    assert not (directory / BACKUP_FILE).exists()


def test_merge_source_is_read_without_being_migrated(directory, tmp_path):
    contents = (directory / "study.sqlite").read_bytes()
    source, target = Study(directory), open_study(tmp_path / "target", create=True)
    assert merge_studies(target, source).case_count == 9
    assert (target.classes, target.settings.has_instances) == (("nodule",), True)
    with pytest.raises(StorageError, match="read-only"):
        source.save_settings(last_case="")
    assert (directory / "study.sqlite").read_bytes() == contents


def test_format_1_object_with_the_ignore_label_is_renumbered(directory):
    labels = np.zeros((32, 40), np.uint16)
    labels[0], labels[1] = 1, IGNORE_LABEL
    with closing(sqlite3.connect(directory / "study.sqlite")) as connection, connection:
        statement = "UPDATE revisions SET labels = ?, highest = ?"
        connection.execute(statement, [compress_array(labels), IGNORE_LABEL])
    assert load_first_mask(open_study(directory)).labels[:3, 0].tolist() == [1, 2, 0]
