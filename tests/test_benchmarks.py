"""The benchmarks take too long to run in the tests, but their imports must resolve."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BENCHMARKS = ROOT / "benchmarks"


def test_every_benchmark_can_be_imported():
    modules = [".".join(path.relative_to(BENCHMARKS).with_suffix("").parts) for path in BENCHMARKS.rglob("*.py")]
    # Some run as scripts and import their siblings; others run as modules from the repository's root.
    script = f"import sys; sys.path.append({str(BENCHMARKS)!r}); import {', '.join(modules)}"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
