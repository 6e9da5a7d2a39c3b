from ingest.formats.options import CONVERTER_VERSION, may_read_differently
from tests.lake.writer import rows, unit


def test_only_what_a_newer_converter_may_read_differently_is_converted_again(disk):
    for number, ending in enumerate(["dbc", "csv", "xlsx", "zip"]):
        disk.publish(unit(ending), rows(number), converter=1, ending=ending)
    disk.publish(unit("recent"), rows(9), converter=CONVERTER_VERSION, ending="csv")
    found = disk.lake_writer.outdated(
        None, CONVERTER_VERSION, {}, False, False, may_read_differently
    )
    assert {one.unit.id: one.reason for one in found} == dict.fromkeys(
        ["csv", "xlsx", "zip"], "older converter"
    )
