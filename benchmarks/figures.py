"""Runs the benchmarks that docs/figures.md names, and puts what each prints in its place. All of them take hours."""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "figures.md"
BLOCK = re.compile(r"<!-- (benchmarks/(\w+)\.py.*?) -->\n.*?<!-- end -->", re.DOTALL)
RAY_LOG = re.compile(r"^.*\(raylet\).*\n", re.MULTILINE)


def block(command, output):
    """A line that is no row of the table becomes a heading in it. What Ray prints of a killed node is left out."""
    machine, _, *lines = RAY_LOG.sub("", output).splitlines()
    rows = [line if line.startswith("|") else f"| *{line.strip()}* |" for line in lines if line.strip()]
    table = re.sub(r" {2,}", " ", "\n".join(re.sub(r"^\|   ", "| &emsp;", row) for row in rows))
    return f"<!-- {command} -->\n`{command}`, on {machine}:\n\n{table}\n<!-- end -->"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as hot_path; by default all")
    names, failed = parser.parse_args().names, []
    for found in BLOCK.finditer(PAGE.read_text("utf-8")):
        if not names or found[2] in names:
            print(found[1], file=sys.stderr)
            run = subprocess.run([sys.executable, *shlex.split(found[1])], cwd=ROOT, stdout=subprocess.PIPE, text=True)
            if run.returncode:
                failed.append(found[2])
            else:
                PAGE.write_text(PAGE.read_text("utf-8").replace(found[0], block(found[1], run.stdout)), "utf-8")
    sys.exit(f"left as they were, since they failed: {', '.join(failed)}" if failed else 0)
