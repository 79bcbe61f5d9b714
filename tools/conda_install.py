"""Installs conda-forge packages on a machine that has no conda client.

Usage: conda_install.py DOWNLOADS PREFIX PACKAGE...
As for the clients, CONDA_SUBDIR names another platform.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(downloads: Path, prefix: Path, packages: list[str]) -> None:
    platform = rattler.Platform(os.environ.get("CONDA_SUBDIR") or str(rattler.Platform.current()))
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        platforms=[platform, "noarch"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, platform=platform)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
