import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_class_name_means_two_things():
    files = {path.resolve() for top in ("ingest", "tasks") for path in (ROOT / top).rglob("*.py")}
    names = Counter(
        name for file in files for name in re.findall(r"^class (\w+)", file.read_text(), re.M)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
