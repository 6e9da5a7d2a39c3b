import gzip

import pytest

from ingest.core.errors import FormatError
from tests.formats.files import (
    COLUMNS,
    CSV,
    run,
)


def test_gzip_of_several_members_with_padding(convert):
    assert convert(gzip.compress(CSV[:5]) + gzip.compress(CSV[5:]) + bytes(9)).columns == COLUMNS


PROGRAMS = ["gzip", "bzip2", "xz", "zstd"]


@pytest.mark.parametrize("command", ["bzip2 -1", "xz -1 -T2 --block-size=99k", "zstd", "pzstd -p2"])
def test_a_file_of_many_blocks_gives_every_row(convert, command):
    values = [str(at * 7919) for at in range(120_000)]
    content = "".join(f"{value};x\n" for value in ["a", *values]).encode()
    assert convert(run(command, content)).columns["a"] == values


@pytest.mark.parametrize("program", PROGRAMS)
def test_joined_streams_are_all_read_and_a_cut_in_the_second_is_refused(convert, program):
    first, second = run(program, CSV), run(program, b"z;w\n")
    assert convert(first + second).columns["a"] == ["x", "z"]
    for size in range(1, len(second)):
        with pytest.raises(FormatError, match="damaged or incomplete"):
            convert(first + second[:size])


@pytest.mark.parametrize("program", [*PROGRAMS, "pzstd"])
def test_a_cut_at_any_byte_is_refused_without_the_help_of_a_name(convert, program):
    content = run(program, CSV)
    for size in range(len(content)):
        with pytest.raises(FormatError) as caught:
            convert(content[:size])
        assert caught.type is FormatError


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_damaged_second_stream_is_not_taken_for_the_end(convert, program):
    stream = run(program, CSV)
    with pytest.raises(FormatError, match="corrupt"):
        convert(stream + b"#" + stream[1:])
