"""Check that the dependencies resolve to wheels on Linux, Windows and macOS, without a compiler.

Usage: python scripts/check_wheels.py [PYTHON_VERSION]    (requires uv)

uv evaluates the environment markers of the target platform; pip evaluates those of the host.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PLATFORMS = ("x86_64-manylinux_2_34", "x86_64-pc-windows-msvc", "aarch64-apple-darwin")


def main(python_version: str) -> int:
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"}
    failure_count = 0
    for platform in PLATFORMS:
        command = [sys.executable, "-m", "uv", "pip", "compile", str(ROOT / "pyproject.toml")]
        command += ["--extra=pyqt5", "--only-binary=:all:", "--quiet", "--no-header"]
        command += [f"--python-platform={platform}", f"--python-version={python_version}"]
        process = subprocess.run(
            command, capture_output=True, text=True, check=False, env=environment
        )
        print(f"{platform}, Python {python_version}: {process.stderr.strip() or 'wheels only'}")
        failure_count += process.returncode != 0
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if sys.argv[1:] else (ROOT / ".python-version").read_text().strip()))
