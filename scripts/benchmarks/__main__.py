"""Run the named suites, or all of them, and print Markdown tables. See docs/benchmarks.md."""

import contextlib
import sys
import tempfile

from scripts.benchmarks import hierarchy, line, poincare, rsfk

SUITES = {
    "poincare-sgd": poincare.sgd,
    "poincare-commands": poincare.commands,
    "hierarchy": hierarchy.fits,
    "hierarchy-uses": hierarchy.uses,
    "line-speed": line.speed,
    "line-files": line.around_training,
    "line-class": line.python_class,
    "line-quality": line.quality,
    "rsfk-peers": rsfk.peers,
    "rsfk-commands": rsfk.commands,
}


def main(names: list[str]) -> None:
    if not set(names) <= set(SUITES):
        sys.exit(f"Usage: python -m scripts.benchmarks [{'] ['.join(SUITES)}]")
    for name in names or SUITES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            SUITES[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
