"""The `predictions` table: each model's class probabilities for a case's image."""

import json
from typing import NamedTuple

import numpy as np

from freqseg.study.records import Case, generate_id, get_timestamp
from freqseg.study.storage.compression import compress_array, decompress_array
from freqseg.study.storage.connection import Connection, Row, insert_row


class PredictionScores(NamedTuple):
    uncertainty: float | None
    ood_score: float


def insert_prediction(
    connection: Connection,
    case: Case,
    model: str,
    probabilities: np.ndarray,
    scores: PredictionScores,
) -> None:
    """Store uint8 (classes, h, w) `probabilities`. An equal prediction only gains `uncertainty`."""
    row = {
        "id": generate_id(),
        "case_id": case.id,
        "model": model,
        "source_digest": case.source_digest,
        "created": get_timestamp(),
        "doubt": scores.uncertainty,
        "strangeness": scores.ood_score,
        "shape": json.dumps(probabilities.shape),
        "scores": compress_array(probabilities),
    }
    cursor = connection.execute(
        "UPDATE predictions SET doubt = ifnull(doubt, :doubt) WHERE case_id = :case_id "
        "AND model = :model AND source_digest = :source_digest AND scores = :scores",
        row,
    )
    if not cursor.rowcount:
        insert_row(connection, "predictions", row)


def fetch_prediction_scores(
    connection: Connection, case: Case, model: str
) -> PredictionScores | None:
    row = _fetch_latest_row(connection, case, model, "doubt, strangeness")
    return PredictionScores(*row) if row else None


def fetch_probabilities(connection: Connection, case: Case, model: str) -> np.ndarray | None:
    row = _fetch_latest_row(connection, case, model, "scores, shape")
    return decompress_array(row["scores"], "u1", tuple(json.loads(row["shape"]))) if row else None


def _fetch_latest_row(connection: Connection, case: Case, model: str, columns: str) -> Row | None:
    row: Row | None = connection.execute(
        f"SELECT {columns} FROM predictions WHERE case_id = ? AND model = ? AND source_digest = ? "
        "ORDER BY created DESC LIMIT 1",
        [case.id, model, case.source_digest],
    ).fetchone()
    return row
