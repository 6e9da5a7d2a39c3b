"""Show that the tests guard what they claim: take a safeguard out, and see them fail.

    python -m tests.mutations [WORD]    # WORD picks mutations by name

It works on a temporary copy. To add a mutation, add a row to one of the `of_*.py` files.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
MUTATIONS = [
    mutation
    for path in sorted(Path(__file__).parent.glob("of_*.py"))
    for mutation in import_module(f"tests.mutations.{path.stem}").MUTATIONS
]


def failures(copy, tests):
    """Those of `tests` that fail in the copy. One failing case of a test is enough."""
    report = copy / "report.xml"
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=line", f"--junitxml={report}"]
    env = {**os.environ, "PYTHONPATH": str(copy)}
    done = subprocess.run([*command, *tests], cwd=copy, env=env, capture_output=True, text=True)
    if done.returncode not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"The tests could not run:\n{done.stdout}{done.stderr}")
    cases = ElementTree.parse(report).iter("testcase")
    failed = {
        case.get("name").partition("[")[0]
        for case in cases
        if any(outcome.tag in ("failure", "error") for outcome in case)
    }
    return [test for test in tests if test.rpartition("::")[2] in failed]


def is_caught(copy, mutation):
    path = copy / mutation.file
    source = path.read_text()
    if source.count(mutation.old) != 1:
        sys.exit(f"{mutation.file} must hold this exactly once: {mutation.old}")
    path.write_text(source.replace(mutation.old, mutation.new))
    failed = failures(copy, mutation.tests)
    path.write_text(source)
    print(mutation.name)
    for test in mutation.tests:
        print(f"  {'fails' if test in failed else 'STILL PASSES'}: {test}", flush=True)
    return failed == mutation.tests


def main(word=""):
    chosen = [mutation for mutation in MUTATIONS if word in mutation.name]
    if not chosen:
        sys.exit(f"No mutation has '{word}' in its name.")
    with tempfile.TemporaryDirectory(prefix="ingest-mutations-") as folder:
        copy, caches = Path(folder), shutil.ignore_patterns("__pycache__")
        for name in ("ingest", "tasks", "tests"):
            shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=caches)
        shutil.copy(ROOT / "pyproject.toml", copy)
        if failed := failures(copy, sorted({test for each in chosen for test in each.tests})):
            sys.exit(f"These fail with no mutation: {', '.join(failed)}")
        caught = sum(is_caught(copy, mutation) for mutation in chosen)
    print(f"{caught} of {len(chosen)} mutations caught.")
    sys.exit(caught != len(chosen))


if __name__ == "__main__":
    main(*sys.argv[1:])
