"""The `cases` table."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError
from freqseg.images import normalize_name
from freqseg.study.records import (
    UNASSESSED_CERTAINTY,
    Case,
    ImageLocation,
    Reading,
    Status,
    generate_id,
)
from freqseg.study.storage.connection import Connection, Row, insert_row

HEAD_COLUMN_BY_READING: Mapping[Reading, str] = {1: "head", 2: "second_head"}


def normalize_search_text(text: str) -> str:
    """Return `text` as it is indexed, padded so that each character starts a trigram."""
    return normalize_name(text).replace("\0", " ") + "\n\n" if text else ""


def parse_case_row(row: Row) -> Case:
    region: Any = tuple(json.loads(row["region"])) if row["region"] else None
    return Case(
        id=row["id"],
        name=row["name"],
        sort_key=row["sort_key"],
        location=ImageLocation(Path(row["path"]), row["frame"], region),
        shape=(row["height"], row["width"]) if row["height"] else None,
        source_digest=row["source_digest"],
        perceptual_hash=row["likeness"],
        group=row["grouping"],
        has_explicit_group=row["grouped"] is not None,
        split=row["split"],
        spacing=(row["row_mm"], row["column_mm"]) if row["row_mm"] else None,
        spacing_source=row["spacing_source"],
        heads={1: row["head"], 2: row["second_head"]},
        statuses={1: Status(row["status"]), 2: Status(row["second_status"])},
        has_conflict=bool(row["conflict"]),
        mask_kind=row["mask_kind"],
        comment=row["comment"],
        assessed_by=row["assessed_by"],
        certainty=row["certainty"],
        is_out_of_distribution=bool(row["unfamiliar"]),
        equivalent_digest=row["equivalent_digest"],
    )


def fetch_case_row(connection: Connection, case_id: str) -> Row:
    row: Row | None = connection.execute("SELECT * FROM cases WHERE id = ?", [case_id]).fetchone()
    if row is None:
        raise FreqsegError(f"Case {case_id} is no longer in the study")
    return row


def fetch_case(connection: Connection, case_id: str) -> Case:
    return parse_case_row(fetch_case_row(connection, case_id))


def iterate_case_rows(connection: Connection) -> Iterable[Row]:
    return connection.execute("SELECT * FROM cases")


def fetch_all_cases(connection: Connection) -> list[Case]:
    """Return every case, in name order."""
    return _select_cases(connection, "ORDER BY sort_key, id")


def fetch_cases_in_file(connection: Connection, path: Path) -> list[Case]:
    return _select_cases(connection, "WHERE path = ?", path.as_posix())


def fetch_ungrouped_cases(connection: Connection) -> list[Case]:
    """Return the cases that no table has given a group."""
    return _select_cases(connection, "WHERE grouped IS NULL")


def fetch_double_read_cases(connection: Connection) -> list[Case]:
    """Return the cases that have a second reader's decision, in name order."""
    clause = "WHERE second_status != ? ORDER BY sort_key, id"
    return _select_cases(connection, clause, Status.WAITING)


def fetch_one_case_per_file(connection: Connection) -> list[Case]:
    """Return one case for each source file, preferring a case that has a `source_digest`."""
    # SQLite takes the bare columns from the row that has the maximum.
    query = "SELECT *, max(source_digest NOT NULL) FROM cases GROUP BY path ORDER BY sort_key, id"
    return [parse_case_row(row) for row in connection.execute(query)]


def _select_cases(connection: Connection, clause: str, *parameters: object) -> list[Case]:
    rows = connection.execute(f"SELECT * FROM cases {clause}", parameters)
    return [parse_case_row(row) for row in rows]


def fetch_case_id(connection: Connection, location: ImageLocation) -> str | None:
    row = connection.execute(
        "SELECT id FROM cases WHERE path = :path AND ifnull(frame, -1) = ifnull(:frame, -1) "
        "AND ifnull(region, '') = ifnull(:region, '')",
        _build_location_columns(location),
    ).fetchone()
    return row[0] if row else None


def has_source_file(connection: Connection, path: Path) -> bool:
    query = "SELECT 1 FROM cases WHERE path = ?"
    return connection.execute(query, [path.as_posix()]).fetchone() is not None


def fetch_path_in_directory(
    connection: Connection, directory: Path, recursive: bool
) -> Path | None:
    """Return the path of any case in `directory`, or with `recursive` also below it."""
    # "0" follows "/" in code point order, so the range is a prefix search that uses the index.
    row = connection.execute(
        "SELECT path FROM cases WHERE path > :prefix || '/' AND path < :prefix || '0' "
        "AND (:recursive OR NOT instr(substr(path, length(:prefix) + 2), '/')) LIMIT 1",
        {"prefix": directory.as_posix().rstrip("/"), "recursive": recursive},
    ).fetchone()
    return Path(row[0]) if row else None


def get_or_insert_case(
    connection: Connection,
    location: ImageLocation,
    name: str | None = None,
    sort_name: str | None = None,
) -> str:
    """Return the id of the case at `location`. A new case's names default to its file's.

    With `sort_name`, an existing case is renamed too.
    """
    name_columns = _build_name_columns(location, name, sort_name)
    if (case_id := fetch_case_id(connection, location)) is None:
        case_id = generate_id()
        columns = _build_location_columns(location) | name_columns
        insert_row(connection, "cases", {"id": case_id, **columns})
    elif sort_name and fetch_case_row(connection, case_id)["sort_key"] != name_columns["sort_key"]:
        _rename_case(connection, case_id, name_columns)
    return case_id


def _rename_case(connection: Connection, case_id: str, name_columns: Mapping[str, str]) -> None:
    """No trigger updates the search index for a changed name."""
    source = "number, folded_name, folded_comment FROM cases WHERE id = ?"
    columns = "rowid, folded_name, folded_comment"
    connection.execute(
        f"INSERT INTO search (search, {columns}) SELECT 'delete', {source}", [case_id]
    )
    update_case(connection, case_id, **name_columns)
    connection.execute(f"INSERT INTO search ({columns}) SELECT {source}", [case_id])


def insert_case_copy(connection: Connection, row: Row, path: Path) -> None:
    """Insert another study's case `row`, with its image at `path`."""
    insert_row(connection, "cases", dict(row) | {"number": None, "path": path.as_posix()})


def _build_location_columns(location: ImageLocation) -> dict[str, Any]:
    region = json.dumps(location.region) if location.region else None
    return {"path": location.path.as_posix(), "frame": location.frame, "region": region}


def format_frame_sort_name(stack_name: str, frame_location: ImageLocation) -> str:
    """The path keeps the frames of a stack together if other stacks have the same name."""
    return f"{stack_name}, {frame_location.path.as_posix()} {frame_location.frame}"


def _build_name_columns(
    location: ImageLocation, name: str | None, sort_name: str | None = None
) -> dict[str, str]:
    name = name or location.path.name
    if location.frame is not None:
        sort_name = format_frame_sort_name(name, location)
        name += f", frame {location.frame}"
    if location.region:
        name += f", region at {location.region[1]}, {location.region[0]}"
    # Zero padding sorts "2" before "10".
    sort_key = re.sub(r"\d+", lambda match: match[0].zfill(12), (sort_name or name).casefold())
    return {"name": name, "sort_key": sort_key, "folded_name": normalize_search_text(name)}


def update_case(connection: Connection, case_id: str, **value_by_column: Any) -> None:
    assignments = ", ".join(f"{column} = ?" for column in value_by_column)
    connection.execute(
        f"UPDATE cases SET {assignments} WHERE id = ?", [*value_by_column.values(), case_id]
    )


def clear_assessment(connection: Connection, case_id: str) -> None:
    update_case(
        connection, case_id, assessed_by="", certainty=UNASSESSED_CERTAINTY, unfamiliar=False
    )


def update_source_path(connection: Connection, old_path: Path, new_path: Path) -> bool:
    """Point the cases of `old_path` at `new_path`, and return whether any was updated.

    A case that already exists at `new_path` is replaced unless it has user edits or decisions.
    """
    connection.execute(
        "DELETE FROM cases WHERE path = ? "
        "AND NOT EXISTS (SELECT 1 FROM decisions WHERE case_id = cases.id) AND NOT EXISTS "
        "(SELECT 1 FROM revisions WHERE case_id = cases.id AND kind != 'prediction')",
        [new_path.as_posix()],
    )
    statement = "UPDATE OR IGNORE cases SET path = ? WHERE path = ?"
    cursor = connection.execute(statement, [new_path.as_posix(), old_path.as_posix()])
    if old_path.name != new_path.name:
        for case in fetch_cases_in_file(connection, new_path):
            update_case(connection, case.id, **_build_name_columns(case.location, None))
    return cursor.rowcount > 0


def delete_cases(connection: Connection, case_ids: Iterable[str]) -> None:
    """Delete cases and, through foreign keys, all rows that refer to them."""
    connection.executemany("DELETE FROM cases WHERE id = ?", [[case_id] for case_id in case_ids])
    rebuild_search_index(connection)


def rebuild_search_index(connection: Connection) -> None:
    """Index changed names, and remove deleted terms, which the index otherwise retains."""
    connection.execute("INSERT INTO search (search) VALUES ('rebuild')")
