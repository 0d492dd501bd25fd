"""Installs conda packages: `python -m console.provisioning.conda CHANNEL PREFIX CACHE SPEC...`.

It is a process of its own so that an interrupt ends a download at once, and the launcher never loads rattler.
On failure it prints the cause and exits with 1.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(channel: str, prefix: Path, cache: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def main() -> None:
    channel, prefix, cache, *specs = sys.argv[1:]
    status = 0
    try:
        asyncio.run(install(channel, Path(prefix), Path(cache), specs))
    except Exception as error:  # rattler's errors share no base class
        print(error, flush=True)
        status = 1
    # rattler's threads may still be calling into Python, which would crash an orderly shutdown.
    os._exit(status)


if __name__ == "__main__":
    main()
