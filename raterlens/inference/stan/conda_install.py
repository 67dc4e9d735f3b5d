"""Install conda-forge packages, then write their activation script.

python conda_install.py PREFIX/activate.sh SPEC...
"""

import asyncio
import shutil
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve
from rattler.shell import ActivationVariables, Shell, activate


async def install_packages(script: Path, specs: list[str]) -> None:
    prefix = script.parent
    # rattler's default cache needs a writable home directory, and would keep 1 GB after our cache is deleted.
    downloads = prefix.with_name(f"{prefix.name}-downloads")
    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve(["conda-forge"], specs, gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    shutil.rmtree(downloads)
    temporary_script = script.with_suffix(".tmp")
    temporary_script.write_text(activate(prefix, ActivationVariables(), Shell.bash).script, encoding="utf-8")
    temporary_script.rename(script)


if __name__ == "__main__":
    try:
        asyncio.run(install_packages(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's exception classes have no common base
        sys.exit(f"{type(error).__name__}: {error}")
