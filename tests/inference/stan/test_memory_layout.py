import re
import subprocess
from pathlib import Path

from raterlens.inference.stan import toolchain


def test_every_vector_over_ratings_or_raters_is_struct_of_arrays(tmp_path):
    """One unsupported expression makes stanc fall back to array-of-structs, which doubles a gradient's time."""
    stanc = Path(toolchain.build_environment()["CMDSTAN"], "bin/stanc")
    options = ["--O1", "--debug-mem-patterns", f"--include-paths={toolchain.STAN_SOURCES}", f"--o={tmp_path}/out.hpp"]
    output = subprocess.check_output([stanc, *options, toolchain.STAN_SOURCES / "ratings.stan"], text=True)
    sizes = "N|NR|NP|L|T|level_count|group_count|rating_count|replica_index|e|z"
    long_variables = re.findall(
        rf"^(?:vector|matrix)\[[^\]]*\b(?:{sizes})\b[^\]]*\] (\w+): (\w+)$", output, re.MULTILINE
    )
    assert len(long_variables) > 20
    assert [name for name, layout in long_variables if layout != "SoA"] == []
