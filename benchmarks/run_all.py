"""Run every speed and memory benchmark in sequence, each in its own process.

Usage: python benchmarks/run_all.py [DATA]   (headless: prefix with xvfb-run -a)

DATA is the directory of the public datasets. The benchmarks whose dataset it lacks are skipped.
The accuracy benchmarks, such as model_scores.py, take longer and are run one by one.
"""

import subprocess
import sys
from pathlib import Path

RUNS = (
    *("fast_path", "first_mask", "scan", "throughput", "memory slide", "memory video"),
    *("segment_startup", "evaluate_speed", "coco_import", "import_export", "gallery"),
    *(
        "commands",
        "reports",
        "measurements",
        "correction_tools",
        "study_size",
        "duplicates",
        "export",
    ),
    *("launch", "gui", "gui_stalls", "gui_stalls 4000 3000"),
    *("click_latency", "frequency", "research_commands", "gui_memory"),
)
DATA_RUNS = {
    "backend_agreement": ".",
    "int8 fbnet-polyp": "kvasir-seg/images",
    "training_speed": "glas",
    "click_time": "kvasir-seg",
    "learning_latency": "fuseg",
}
"""Each run's last argument, relative to DATA."""

if __name__ == "__main__":
    runs = [run.split() for run in RUNS]
    if sys.argv[1:]:
        paths = {run: Path(sys.argv[1], name) for run, name in DATA_RUNS.items()}
        runs += [[*run.split(), path] for run, path in paths.items() if path.is_dir()]
    failed_names = []
    for name, *arguments in runs:
        print(f"\n== {name}", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script, *arguments]).returncode:
            failed_names.append(name)
    sys.exit(f"Failed: {', '.join(failed_names)}" if failed_names else 0)
