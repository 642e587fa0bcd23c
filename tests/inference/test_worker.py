import subprocess
import sys
import time

import psutil
import pytest

from freqseg.errors import FreqsegError
from freqseg.inference.worker import Priority, Worker


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.close()


def test_interactive_job_runs_before_background_job(worker, tmp_path):
    # The first job blocks the worker until both others are queued.
    release_path = tmp_path / "release"
    script = "import os, time\nwhile not os.path.exists(path): time.sleep(0.01)"
    worker.submit("builtins:exec", script, {"path": release_path})
    background = worker.submit("time:monotonic_ns", priority=Priority.BACKGROUND)
    interactive = worker.submit("time:monotonic_ns")
    release_path.touch()
    assert interactive.result(60) < background.result(60)


def test_error_or_crash_fails_only_one_job(worker):
    first_pid = worker.submit("os:getpid").result(60)
    with pytest.raises(FreqsegError, match="nonnegative input"):
        worker.submit("math:sqrt", -1).result(60)
    assert worker.submit("os:getpid").result(60) == first_pid
    with pytest.raises(FreqsegError, match="stopped unexpectedly"):
        worker.submit("os:_exit", 1).result(60)
    second_pid = worker.submit("os:getpid").result(60)
    psutil.Process(second_pid).kill()
    assert worker.submit("os:getpid").result(60) not in (first_pid, second_pid)


def test_worker_exits_when_parent_is_killed():
    script = (
        "import os; from freqseg.inference.worker import Worker;"
        "print(Worker().submit('os:getpid').result(), flush=True); os._exit(1)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())

    def is_running():
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while is_running() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running()
