import re
from collections import Counter
from pathlib import Path

import ingest
from ingest import tasks


def test_no_class_name_means_two_things():
    tops = [*ingest.__path__, *tasks.__path__]
    files = {path.resolve() for top in tops for path in Path(top).rglob("*.py")}
    names = Counter(
        name
        for file in files
        for name in re.findall(r"^class (\w+)", file.read_text("utf-8"), re.M)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
