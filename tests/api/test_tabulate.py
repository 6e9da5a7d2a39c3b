"""`ingest.tabulate` on a real origin."""

import ingest
from tests.api.test_load import SIM, deaths
from tests.support.origins.base import put
from tests.support.origins.ftp import FtpOrigin


def test_a_file_that_the_source_names_and_the_origin_lacks_is_never_zero(tmp_path, monkeypatch):
    for name in ("DORR2021", "DORR2022", "DOAC2022"):
        put(tmp_path / "origin", f"{SIM}/{name}.dbc", deaths(name[2:4] + name[6:]))
    source = "datasus:sim/do?state=AC,RR&year=2020-2022"
    with FtpOrigin(tmp_path / "origin") as origin:
        monkeypatch.setenv("INGEST_DATASUS_URL", origin.url)
        result = ingest.tabulate(source, tmp_path / "lake", by="year")
    assert [tuple(row.values()) for row in result.rows] == [
        (2020, None, "missing"),
        (2021, 1, "partial"),
        (2022, 2, None),
    ]
    assert result.total == {"count": 3, "marks": "partial"}
    assert "DATASUS has no file of sim/do for RR 2020, AC 2020..2021." in result.notes
