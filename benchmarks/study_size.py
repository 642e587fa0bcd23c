"""Opening, filtering and saving at 50,000 cases against 500, and the scaling of batch operations.

Usage: python benchmarks/study_size.py [lists | batches]
"""

import itertools
import os
import random
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from timing import measure_seconds

from freqseg.export import export_study
from freqseg.study import (
    CaseOrder,
    CaseQuery,
    Edit,
    ImageLocation,
    Status,
    add_cases,
    compress_array,
    count_cases_by_status,
    generate_id,
    get_case,
    get_timestamp,
    import_images,
    insert_row,
    list_all_cases,
    list_cases,
    normalize_search_text,
    open_paths,
    open_study,
    record_decision,
    save_edit,
    update_case,
)

PAGE_SIZE = 50
SHAPE = (576, 720)
MASK = np.pad(np.ones((176, 320), np.uint16), 200)


def create_large_study(directory, case_count):
    """Create cases with a mask, a status and an uncertainty.

    The sparse filters match equally many cases at both sizes, so that only the search differs.
    """
    study, generator = open_study(directory, create=True), random.Random(0)
    names = [f"scan_{index:06}.png" for index in range(case_count - 60)]
    names[-case_count // 50 :] = [f"scan_late_{index}.png" for index in range(case_count // 50)]
    names += [f"visit_{index:06}.png" for index in range(60)]
    case_ids = add_cases(study, [ImageLocation(directory / name) for name in names])
    commented_ids, ood_ids = set(generator.sample(case_ids, 5)), set(generator.sample(case_ids, 30))
    status_by_id = {item: status for status in Status for item in generator.sample(case_ids, 60)}
    mask = {"reading": 1, "kind": "prediction", "author": "", "tool": "", "model": "net"}
    mask |= {"height": SHAPE[0], "width": SHAPE[1], "highest": 1, "digest": ""}
    mask |= {"created": get_timestamp(), "labels": compress_array(MASK)}
    with study.write_transaction() as database:
        for case_id in case_ids:
            head = generate_id()
            insert_row(database, "revisions", mask | {"id": head, "case_id": case_id})
            comment = (
                "Quiz: diverticulum"
                if case_id in commented_ids
                else generator.choice(["", "flat polyp"])
            )
            comment += " ulcer" * (generator.random() < 0.01)
            state = {"status": status_by_id.get(case_id, Status.WAITING), "head": head}
            state["second_status"] = state["status"]
            state |= {"comment": comment, "folded_comment": normalize_search_text(comment)}
            state |= {"certainty": generator.random(), "unfamiliar": case_id in ood_ids}
            update_case(database, case_id, **state, height=SHAPE[0], width=SHAPE[1])
    study.save_settings(last_case=case_ids[case_count // 2])
    return study, case_ids


def open_first_page(study, case_ids):
    result = open_paths([study.directory])
    list_cases(result.study, CaseQuery(), PAGE_SIZE, result.case)
    count_cases_by_status(result.study)


def filter_cases(query, study, case_ids):
    list_cases(study, query, PAGE_SIZE)


def save_mask(study, case_ids):
    case = get_case(study, random.choice(case_ids))
    return save_edit(study, Edit(case.id, MASK, case.heads[1], "Ann"))


def approve_mask(study, case_ids):
    record_decision(study, save_mask(study, case_ids), Status.APPROVED, "Ann")


def benchmark_lists(root):
    studies = [
        create_large_study(root / str(case_count), case_count) for case_count in (500, 50_000)
    ]
    filters = {"none": {}, "out of distribution": {"out_of_distribution_only": True}}
    filters |= {f"status {status}": {"status": status} for status in Status}
    filters |= {"second reader's": {"status": Status.APPROVED, "reading": 2}}
    searches = ["diverticulum", "qu", "scan_000123", "visit", "no such word", "polyp", "p"]
    # Matches that grow with the study but stay sparse: 1% of the cases, and the last 2%.
    searches += ["ulcer", "late"]
    filters |= {f'"{search_text}"': {"search_text": search_text} for search_text in searches}
    jobs = {"open, first page and counts": open_first_page}
    for (name, fields), order in itertools.product(filters.items(), CaseOrder):
        jobs[f"filter {name}, by {order.name.lower()}"] = partial(
            filter_cases, CaseQuery(order, **fields)
        )
    jobs |= {"save a mask": save_mask, "save and approve": approve_mask}
    print(f"{'':44}{'500':>10}{'50,000':>12}  ratio")
    for name, job in jobs.items():
        # Interleaved, so that changes in system load affect both sizes equally.
        rounds = [[measure_seconds(partial(job, *item)) for item in studies] for _ in range(21)]
        small_ms, large_ms = (
            1000 * statistics.median(times) for times in zip(*rounds, strict=True)
        )
        print(f"{name:44}{small_ms:7.2f} ms{large_ms:9.2f} ms{large_ms / small_ms:6.2f}x")


def benchmark_batches(root):
    generator = np.random.default_rng(0)
    print("CPU time per case, at 64 x 64 pixels")
    for case_count in (20, 250, 2000):
        data = root / f"data{case_count}"
        for index in range(case_count):
            directory = data / f"patient{index // 5}"
            directory.mkdir(parents=True, exist_ok=True)
            pixels = generator.integers(256, size=(64, 64), dtype=np.uint8)
            Image.fromarray(pixels).save(directory / f"{index}.png")
            Image.fromarray(np.pad(np.full((32, 32), 255, np.uint8), 16)).save(
                directory / f"{index}_mask.png"
            )
        study = open_study(root / f"study{case_count}", create=True)
        jobs = {
            "open the directory": partial(open_paths, [data]),
            "open it again": partial(open_paths, [data]),
            "import": partial(import_images, study, data, as_reference=True),
            "export": partial(export_study, study, root / f"out{case_count}"),
        }
        costs = {
            name: measure_seconds(job, time.process_time) / case_count for name, job in jobs.items()
        }
        assert len(list_all_cases(study)) == case_count
        if case_count > 20:  # The first round only warms up.
            print(
                f"{case_count:5} cases: "
                + ", ".join(f"{name} {1000 * cost:.2f} ms" for name, cost in costs.items())
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["FREQSEG_HOME"] = temporary_directory
        benchmarks = {"lists": benchmark_lists, "batches": benchmark_batches}
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name](Path(temporary_directory).resolve())
