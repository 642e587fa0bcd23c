"""Kill processes at random moments of editing and saving, and check the study after each kill.

    python scripts/kill_test.py [--kills 200] [--seed 0]

Two writers share a study. Each acknowledges every save to the parent once the save has returned.
Requires fork, so it does not run on Windows.
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from freqseg.errors import FreqsegError
from freqseg.study import (
    VERDICTS,
    Edit,
    WriteQueue,
    add_comment,
    compute_pixel_digest,
    count_cases_by_status,
    generate_id,
    get_case,
    import_images,
    list_all_cases,
    load_current_mask,
    load_mask,
    open_study,
    record_decision,
)

SHAPE = (240, 320)
KILLS_PER_STUDY = 20


def create_study(root):
    (root / "images").mkdir(parents=True)
    for index in range(3):
        Image.new("L", SHAPE[::-1], index).save(root / "images" / f"{index}.png")
    import_images(open_study(root / "study", create=True), root / "images")
    return root / "study"


def run_writer(directory, pipe, seed):
    """Edit, decide and comment until killed."""
    generator = np.random.default_rng(seed)

    def acknowledge_write(*record):
        os.write(pipe, json.dumps(record).encode() + b"\n")

    acknowledge_write("ready", "", "")
    study, write_queue = open_study(directory), WriteQueue()
    case_ids = [case.id for case in list_all_cases(study)]
    while True:
        case = get_case(study, case_ids[generator.integers(len(case_ids))])
        labels = load_current_mask(study, case)
        labels = np.zeros(SHAPE, np.uint16) if labels is None else labels
        top, left = generator.integers(200, size=2)
        # Noise does not compress, so a save spans many pages of the file.
        labels[top : top + 40, left : left + 60] = generator.integers(300, size=(40, 60))
        edit, results = Edit(case.id, labels, case.heads[1], "writer"), []
        write_queue.enqueue_edit(study, edit, results.append)
        if error := write_queue.flush_writes() or isinstance(results[0], Exception):
            raise RuntimeError(results or error)
        acknowledge_write("mask", edit.id, compute_pixel_digest(labels))
        name = generate_id()
        if generator.random() < 0.3:
            add_comment(study, case.id, f"note {name}", name)
            acknowledge_write("decision", name, "")
        elif generator.random() < 0.5:
            with suppress(FreqsegError):  # The other writer saved first.
                record_decision(
                    study, results[0], VERDICTS[generator.integers(len(VERDICTS))], name
                )
                acknowledge_write("decision", name, "")


def start_writer(directory, seed):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            run_writer(directory, writer, seed)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    os.close(writer)
    pipe = os.fdopen(reader)
    pipe.readline()
    return child, pipe


def count_missing_writes(directory, acknowledged_saves):
    """Open the study, check its integrity, and count the acknowledged saves that it lacks."""
    study = open_study(directory)
    with study.write_transaction() as database:
        assert database.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        database.execute("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")
        revision_ids = {row[0] for row in database.execute("SELECT id FROM revisions")}
        reviewers = {row[0] for row in database.execute("SELECT reviewer FROM decisions")}
    cases = list_all_cases(study)
    assert +Counter(count_cases_by_status(study)) == Counter(case.status for case in cases)
    assert all(case.heads[1] is None or case.heads[1] in revision_ids for case in cases)
    return sum(
        key not in reviewers
        if kind == "decision"
        else key not in revision_ids or compute_pixel_digest(load_mask(study, key)) != digest
        for kind, key, digest in acknowledged_saves
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    generator = random.Random(options.seed)
    kill_count = save_count = missing_count = interrupted_count = 0
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["FREQSEG_HOME"] = temporary_directory
        while kill_count < options.kills:
            if kill_count % KILLS_PER_STUDY == 0:
                directory, acknowledged_saves = (
                    create_study(Path(temporary_directory) / str(kill_count)),
                    [],
                )
            writers = [start_writer(directory, generator.getrandbits(32)) for _ in range(2)]
            for child, pipe in writers:
                # Waiting for some saves first keeps the test as hard on a slow machine.
                lines = list(islice(pipe, generator.randrange(6)))
                time.sleep(generator.uniform(0, 0.05))
                os.kill(child, signal.SIGKILL)
                if os.waitpid(child, 0)[1] != signal.SIGKILL:
                    sys.exit("A writer exited before it was killed.")
                kill_count += 1
                interrupted_count += (directory / "study.sqlite-journal").exists()
                with pipe:
                    records = list(map(json.loads, [*lines, *pipe]))
                acknowledged_saves += records
                save_count += len(records)
            missing_count += count_missing_writes(directory, acknowledged_saves)
    print(
        f"{kill_count} kills, {interrupted_count} with a transaction half written: "
        f"the study opened each time, "
        f"{save_count} acknowledged saves, {missing_count} missing"
    )
    sys.exit(1 if missing_count else 0)


if __name__ == "__main__":
    main()
