"""CPU time and memory of `raterlens evaluate` on a simulated faculty, against lme4 and with ten times the data.

python benchmarks/evaluation_speed.py [--teachers N] [--seed N] [ROW ...]

Run it on an idle Linux machine that has Rscript with lme4. Our time is that of the whole process tree, with imports,
reading and writing, after a small run has filled Numba's cache. lme4's is that of its five fits alone. Memory is the
peak of the summed proportional set sizes, which count a page that forked processes share once.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from faculties import CIRCUMSTANCES, simulate_faculty
from reference_data import get_shared_directory

ROWS = ("lme4", "ten-times")
POLL_SECONDS = 0.1
WARM_UP_TEACHER_COUNT = 150


@dataclass(frozen=True)
class ResourceUsage:
    cpu_seconds: float
    wall_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.1f} CPU s, {self.wall_seconds:.1f} s on the clock, {self.megabytes:.0f} MB"


def measure_command(command: list) -> ResourceUsage:
    """Run `command`, and return the resources of its process tree. Raise CalledProcessError if it fails."""
    start_cpu_seconds, start_time, peak_bytes = sum(os.times()[2:4]), time.monotonic(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            members = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_full_info().pss for member in members))
        time.sleep(POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ResourceUsage(sum(os.times()[2:4]) - start_cpu_seconds, time.monotonic() - start_time, peak_bytes / 10**6)


def measure_evaluation(directory: Path, teacher_count: int, seed: int) -> ResourceUsage:
    """Write faculty.csv and mapping.json to the new `directory`, and evaluate them."""
    faculty = simulate_faculty("standard", teacher_count, seed)
    directory.mkdir()
    faculty.sheets.to_csv(directory / "faculty.csv", index=False)
    (directory / "mapping.json").write_text(json.dumps(faculty.mapping))
    command = [sys.executable, "-m", "raterlens_cli", "evaluate", directory / "faculty.csv"]
    options = ["--mapping-file", directory / "mapping.json", "--remove-effects", ",".join(CIRCUMSTANCES)]
    usage = measure_command([*command, *options, "--out", directory / "out"])
    print(f"evaluate, {teacher_count:,} teachers, {len(faculty.sheets):,} sheets: {usage}", flush=True)
    return usage


def time_lme4_fits(directory: Path) -> float:
    """Return the CPU seconds that faculty_lme4.R reports for its fits of all scales of the faculty in `directory`."""
    command = ["Rscript", get_shared_directory() / "baselines/faculty_lme4.R", "faculty.csv"]
    outputs = [
        subprocess.run([*command, scale, "lme4.csv"], cwd=directory, check=True, capture_output=True).stdout
        for scale in json.loads((directory / "mapping.json").read_text())["scales"]
    ]
    return sum(json.loads(output)["cpu_seconds"] for output in outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=ROWS, help=", ".join(ROWS))
    parser.add_argument("--teachers", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=101, help="of the data")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        measure_evaluation(Path(directory, "warm-up"), WARM_UP_TEACHER_COUNT, arguments.seed)
        seconds = measure_evaluation(Path(directory, "faculty"), arguments.teachers, arguments.seed).cpu_seconds
        if "lme4" in arguments.rows:
            lme4_seconds = time_lme4_fits(Path(directory, "faculty"))
            print(f"lme4: {lme4_seconds:.1f} CPU s, {lme4_seconds / seconds:.1f} times ours; the goal is at least 5")
        if "ten-times" in arguments.rows:
            large = measure_evaluation(Path(directory, "ten-times"), 10 * arguments.teachers, arguments.seed)
            print(f"Ten times the data: {large.cpu_seconds / seconds:.1f} times the time; the goal is at most 12")


if __name__ == "__main__":
    main()
