"""The console on a large fleet, beside kubectl and Helm. docs/performance.md has the method."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.fleet.course import measure

DATABASES = ["sqlite", "postgresql"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, action="append", help="by default, both")
    parser.add_argument("--churn-minutes", type=float, default=20, help="how long memory is watched")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), options.database or DATABASES, options.churn_minutes)


if __name__ == "__main__":
    main()
