"""Time the import of a million ratings against pandas.read_csv, and the rejection of files that exceed each limit.

Run as `python benchmarks/import_speed.py` on Linux. Every measurement runs in a separate process,
whose address space is capped at 2 GB. Times are CPU seconds.
"""

import multiprocessing
import os
import resource
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import xlsxwriter

from raterlens.data import ImportFailed, Mapping, read_ratings

RATING_COUNT, TEACHER_COUNT, STUDENT_COUNT = 1_000_000, 5_000, 150_000
ITEMS = [f"q{number}" for number in range(1, 13)]
ID_PATTERNS = ("P{:06}", "{}", "person-{:06}")
REPEAT_COUNT = 3
MAX_MEMORY_BYTES = 2 * 10**9
ONE_ITEM_MAPPING = Mapping(target=["teacher"], items=["q1"])


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each idle thread would reserve address space
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "survey.csv"
        mapping = Mapping(target=["teacher"], rater="student", items=ITEMS)
        for id_pattern in ID_PATTERNS:
            write_survey(path, id_pattern)
            runs = [
                (measure_in_subprocess(path, None), measure_in_subprocess(path, mapping)) for _ in range(REPEAT_COUNT)
            ]
            pandas_result, import_result = (min(results) for results in zip(*runs, strict=True))
            ratio = import_result[0] / pandas_result[0]
            print(f"Ids like {id_pattern.format(1234)}, fastest of {REPEAT_COUNT}: ratio {ratio:.1f}")
            print_result("pandas.read_csv", pandas_result)
            print_result("read_ratings", import_result)
            print()
        for name, oversized, oversized_mapping in write_oversized_files(Path(directory) / "oversized"):
            print_result(name, measure_in_subprocess(oversized, oversized_mapping))


def write_survey(path: Path, id_pattern: str) -> None:
    rng = np.random.default_rng(1)
    answers = pd.DataFrame(rng.integers(1, 6, (RATING_COUNT, len(ITEMS))), columns=ITEMS, dtype="Int8")
    frame = answers.mask(rng.random(answers.shape) < 0.02)
    for column, count in (("student", STUDENT_COUNT), ("teacher", TEACHER_COUNT)):
        frame.insert(0, column, list(map(id_pattern.format, rng.integers(count, size=RATING_COUNT).tolist())))
    frame.to_csv(path, index=False)


def write_oversized_files(path: Path) -> Iterator[tuple[str, Path, Mapping]]:
    long_mapping = Mapping(target=["teacher"], item_column="item", score_column="score")
    texts = {
        "201 MB": ("teacher,q1\n", lambda: f"{'T' * 1021},3\n" * 201 * 1024, ONE_ITEM_MAPPING),
        "5,000,001 rows": ("teacher,q1\n", lambda: "T,3\n" * 5_000_001, ONE_ITEM_MAPPING),
        "50 million rows": ("teacher,q1\n", lambda: "T,3\n" * 50_000_000, ONE_ITEM_MAPPING),
        "2,001 columns": (
            "teacher,q1" + ",x" * 1_999 + "\n",
            lambda: ("T" + ",3" * 2_000 + "\n") * 40_000,
            ONE_ITEM_MAPPING,
        ),
        "201 items": (
            "teacher,item,score\n",
            lambda: "".join(f"T{n // 201},q{n % 201},3\n" for n in range(10**6)),
            long_mapping,
        ),
        "22 categories": ("teacher,q1\n", lambda: "".join(f"T,{n % 22}\n" for n in range(10**6)), ONE_ITEM_MAPPING),
    }
    for name, (header, rows, mapping) in texts.items():
        path.write_text(header + rows())
        yield name, path, mapping

    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(1_025):
            sheet.write(b" " * 2**20)
    yield "XLSX, 1,025 MB unpacked", path, ONE_ITEM_MAPPING
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write("ZZ1048576", 1)
    yield "XLSX, one far-off cell", path, ONE_ITEM_MAPPING
    pyreadstat.write_sav(pd.DataFrame({"teacher": np.ones(5_000_001), "q1": 3.0}), path)
    yield "SPSS, 5,000,001 rows", path, ONE_ITEM_MAPPING


def measure_in_subprocess(path: Path, mapping: Mapping | None) -> tuple[float, float, str]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure_import, (path, mapping))


def measure_import(path: Path, mapping: Mapping | None) -> tuple[float, float, str]:
    """Return CPU seconds, peak memory in MB and the outcome of the import, or of `read_csv` if `mapping` is None."""
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    start = time.process_time()
    try:
        rows = read_ratings(path, mapping).ratings.size if mapping else len(pd.read_csv(path))
        outcome = f"{rows:,} rows"
    except ImportFailed as failure:
        outcome = failure.problems[0].message
    seconds = time.process_time() - start
    # getrusage would report the parent's peak, which a child inherits.
    peak_kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return seconds, peak_kilobytes / 1024, outcome


def print_result(name: str, result: tuple[float, float, str]) -> None:
    print(f"{name:<26}{result[0]:6.2f} s {result[1]:6.0f} MB  {result[2]}", flush=True)


if __name__ == "__main__":
    main()
