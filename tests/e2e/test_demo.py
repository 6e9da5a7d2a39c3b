import re
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT


@pytest.mark.smoke
def test_the_demo_survives_a_cut_a_rename_and_a_loss():
    command = [sys.executable, "examples/demo.py"]
    demo = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert demo.stderr.count("transfer ended at") == 4
    assert re.findall(r"Rio Branco +(\d+)", demo.stdout) == ["2000", "2050", "2050"]
    assert re.findall(r"Boa Vista +(\d+)", demo.stdout) == ["2000", "2000", "1200"]
    assert demo.stdout.rstrip().endswith("all well.")
