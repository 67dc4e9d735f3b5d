"""Check the statistics on simulated and public data. The results are in docs/evidence.md.

python benchmarks/evidence.py OUT [STUDY ...] [--seeds N] [--cores N]

Each finished case is cached in OUT, so an interrupted run resumes where it stopped. Use a new directory after
a change to the product.
"""

import argparse
import importlib
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import studies
from reference_data import get_shared_directory

from raterlens.analysis import load_kernels
from raterlens.analysis.local import CORE_COUNT
from raterlens.errors import FitError
from raterlens.inference.stan import toolchain

STUDIES = [module.name for module in pkgutil.iter_modules(studies.__path__)]


def run_cached_case(name: str, case: dict, output_directory: Path) -> pd.DataFrame:
    """Return the rows of one `case` of the study `name`, computing them unless `output_directory` has them."""
    path = output_directory / name / f"{'_'.join(map(str, case.values()))}.json"
    if not path.exists():
        try:
            records = list(importlib.import_module(f"studies.{name}").run_case(**case))
        except FitError as error:
            records = [{"failed": str(error)}]
        rows = pd.DataFrame([case | row for row in records])
        path.parent.mkdir(parents=True, exist_ok=True)
        rows.to_json(path, orient="records")
    return pd.read_json(path, dtype=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("studies", nargs="*", default=STUDIES, help=", ".join(STUDIES))
    parser.add_argument("--seeds", type=int, default=10**6, help="run only the seeds up to this number")
    parser.add_argument("--cores", type=int, default=CORE_COUNT)
    arguments = parser.parse_args()
    get_shared_directory()
    toolchain.compile_program()
    load_kernels()
    with ProcessPoolExecutor(arguments.cores) as pool:
        futures_by_study = {}
        for name in arguments.studies:
            study = importlib.import_module(f"studies.{name}")
            cases = sorted(study.CASES, key=lambda case: case["seed"])
            futures_by_study[study] = [
                pool.submit(run_cached_case, name, case, arguments.out)
                for case in cases
                if case["seed"] <= arguments.seeds
            ]
        for study, futures in futures_by_study.items():
            rows = pd.concat([future.result() for future in futures], ignore_index=True)
            print(f"\n{study.__doc__.splitlines()[0]}")
            if "failed" in rows:
                print(f"\nFailed, and left out:\n{rows[rows['failed'].notna()].dropna(axis=1).to_string()}")
                rows = rows[rows.pop("failed").isna()].infer_objects()
            for table in study.build_tables(rows):
                print(f"\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
