"""Statements on all append-only tables of a case: `predictions`, `revisions` and `decisions`."""

from freqseg.study.storage.connection import Connection, insert_row


def fetch_user_record_ids(connection: Connection, case_id: str) -> set[str]:
    """Return the ids of a case's edits, imports, verdicts, withdrawals and comments."""
    rows = connection.execute(
        "SELECT id FROM revisions WHERE case_id = :id AND kind != 'prediction' "
        "UNION ALL SELECT id FROM decisions WHERE case_id = :id",
        {"id": case_id},
    )
    return {row[0] for row in rows}


def copy_missing_rows(
    table: str, target: Connection, target_case_id: str, source: Connection, source_case_id: str
) -> list[str]:
    """Copy the rows of a case in `source` that `target` lacks, and return their ids."""
    query = f"SELECT id FROM {table} WHERE case_id = ?"
    existing_ids = {row[0] for row in target.execute(query, [target_case_id])}
    copied_ids = []
    for (row_id,) in source.execute(query, [source_case_id]).fetchall():
        if row_id not in existing_ids:
            row = source.execute(f"SELECT * FROM {table} WHERE id = ?", [row_id]).fetchone()
            if insert_row(target, table, dict(row) | {"case_id": target_case_id}):
                copied_ids.append(row_id)
    return copied_ids
