import shutil
import subprocess
from pathlib import Path

import pytest

from ingest.formats import _core

ROOT = Path(__file__).parents[2]
PROCESSOR = Path("/proc/cpuinfo")


@pytest.mark.posix
def test_the_header_that_zig_builds_with_has_all_that_the_core_uses():
    sources = sorted(ROOT.glob("ingest/formats/core/*.c"))
    if not sources or not shutil.which("cc"):
        pytest.skip("this test needs the source and a C compiler")
    check = ["cc", "-fsyntax-only", "-Werror=implicit-function-declaration", "-I", ROOT / "_build"]
    done = subprocess.run(
        [*check, *(path for path in sources if b"<Python.h>" in path.read_bytes())],
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.skipif(not PROCESSOR.exists(), reason="only Linux lists the instructions")
def test_the_core_finds_the_instructions_that_the_processor_has():
    wanted = {b"avx2", b"bmi1", b"bmi2", b"pclmulqdq"}
    assert _core.choose_instructions(False) == (wanted <= set(PROCESSOR.read_bytes().split()))
