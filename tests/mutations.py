"""Show that the tests guard what they claim: take a safeguard out, and see them fail.

    python -m tests.mutations [WORD]    # WORD picks mutations by name

It works on a temporary copy. To add a mutation, add a row to MUTATIONS.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parent.parent


class Mutation(NamedTuple):
    """Replace `old`, which `file` must hold exactly once. Each of `tests` must then fail."""

    name: str
    file: str
    old: str
    new: str
    tests: list[str]


def within(file, *names):
    return [f"tests/{file}::test_{name}" for name in names]


CHAOS = within(
    "chaos/test_chaos.py", "every_object_is_a_whole_version_and_the_newest_wins_whatever_is_killed"
)
MUTATIONS = [
    Mutation(
        "write to the final name, with no rename",
        "ingest/transfer/writer.py",
        'directory / f".{self._final.name}.{directory.name}.part"',
        "self._final",
        within(
            "transfer/test_attempt.py",
            "file_has_its_name_only_once_it_is_complete",
            "ftp_keeps_its_directory_and_http_does_not",
            "transfers_cut_at_random_bytes_never_yield_a_partial_file",
        ),
    ),
    Mutation(
        "no size check",
        "ingest/transfer/writer.py",
        "if expected is None or received == expected:",
        "if True:",
        within(
            "transfer/test_attempt.py",
            "retry_gets_the_full_content",
            "transfers_cut_at_random_bytes_never_yield_a_partial_file",
        ),
    ),
    Mutation(
        "a failed attempt keeps its directory",
        "ingest/transfer/attempt.py",
        "if directory and not resumable:",
        "if False:",
        within(
            "transfer/test_attempt.py",
            "mid_stream_failure_leaves_no_file_and_no_part",
            "http_error_leaves_no_file",
            "origin_chosen_name_does_not_leak_between_attempts",
        ),
    ),
    Mutation(
        "a body with no length needs no proof",
        "ingest/transfer/attempt.py",
        "body.proof or prove(",
        'body.proof or "length" or prove(',
        within(
            "transfer/test_attempt.py", "transfers_cut_at_random_bytes_never_yield_a_partial_file"
        ),
    ),
    Mutation(
        "a resume does not compare its overlap",
        "ingest/transfer/writer.py",
        "if not overlap.startswith(repeated):",
        "if False:",
        ["tests/transfer/test_ftp.py::TestResume::test_starts_over_when_the_remote_file_changed"],
    ),
    Mutation(
        "the sweep takes any name",
        "ingest/transfer/scratch.py",
        "self._directories(ATTEMPT_NAME)",
        'self._directories("[^.].*")',
        within("transfer/test_scratch.py", "only_8_hex_names_are_swept"),
    ),
    Mutation(
        "guarded and unguarded requests share connections",
        "ingest/transfer/http/transport.py",
        "(server.scheme, guarded),",
        "server.scheme,",
        within("transfer/test_guard.py", "pooled_connection_does_not_get_around_the_guard"),
    ),
    Mutation(
        "chaos with no conditional put",
        "ingest/lake/commit.py",
        "self._store.put(key, path, expect,",
        "self._store.put(key, path, ANYTHING,",
        CHAOS,
    ),
    Mutation(
        "chaos with leases that never lapse",
        "ingest/jobs/lua/hosts.lua",
        "key('leases'), '-inf', after(0)",
        "key('leases'), '-inf', '-inf'",
        CHAOS,
    ),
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
