from tests.mutations.mutation import Mutation, within

COMPLETENESS = "ingest/formats/completeness.py"
DISCOVERY = "ingest/formats/discovery.py"
ZIP = "ingest/formats/containers/zip_archive.py"
TAR = "ingest/formats/containers/tar.py"
SEVEN_ZIP = "ingest/formats/containers/seven_zip.py"
COMPRESSION = "ingest/formats/containers/compression.py"
PARQUET = "ingest/formats/readers/parquet.py"
XLSX = "ingest/formats/workbooks/xlsx_sheet.py"
LOST = "ingest/formats/workbooks/lost_cells.py"


def of(file, *names):
    return within(f"formats/{file}.py", *names)


JOINED = of("test_completeness", "two_files_joined_are_refused")
OLD_DATES = of(
    "workbooks/test_lost_cells", "dates_before_the_epoch_are_kept_and_negative_numbers_stay_numbers"
)
ERROR_CELLS = of("workbooks/test_lost_cells", "an_error_cell_is_rescued_even_alone_in_its_row")

MUTATIONS = [
    Mutation(
        "format: ZIP that takes an inner archive's end",
        ZIP,
        "        self._check_start()\n",
        "",
        of("test_completeness", "the_end_of_an_inner_file_is_not_taken_for_the_outer_ones"),
    ),
    Mutation(
        "format: Parquet that takes another file's footer",
        PARQUET,
        "if _START in last + chunk:",
        "if False:",
        JOINED,
    ),
    Mutation(
        "format: 7z of any size",
        SEVEN_ZIP,
        " or size != _START.size + sum(_START.unpack(start))",
        "",
        JOINED,
    ),
    Mutation(
        "format: a stream's end as proof",
        COMPLETENESS,
        '"unknown" if is_compressed and ending == "mid-line" else ending',
        '"whole" if is_compressed else ending',
        of("test_completeness", "the_end_of_a_compressed_stream_is_no_proof"),
    ),
    Mutation(
        "format: stream that may stop early",
        COMPRESSION,
        "    if not stream.eof:\n",
        "    if False:\n",
        of(
            "containers/test_compression",
            "joined_streams_are_all_read_and_a_cut_in_the_second_is_refused",
        ),
    ),
    Mutation(
        "format: stream that unpacks without limit",
        COMPRESSION,
        "meter.reach(size)",
        "pass",
        of("test_limits", "every_container_stops_at_the_allowance"),
    ),
    Mutation(
        "format: xz with any dictionary",
        COMPRESSION,
        "lzma.FORMAT_XZ, limit",
        "lzma.FORMAT_XZ",
        of("test_limits", "a_dictionary_past_the_limit_is_refused"),
    ),
    Mutation(
        "format: tar without its end mark",
        TAR,
        "        _check_end(path, archive.offset)\n",
        "",
        of(
            "containers/test_tar",
            "a_cut_is_refused_even_between_two_members",
            "a_damaged_header_is_not_taken_for_the_end",
        ),
    ),
    Mutation(
        "format: 7z member without its checksum",
        SEVEN_ZIP,
        "if entry.crc32 not in (None, crc):",
        "if False:",
        of("containers/test_seven_zip", "a_changed_byte_fails_the_checksum"),
    ),
    Mutation(
        "format: skipped member that is not checked",
        DISCOVERY,
        "drain(member.chunks())",
        "pass",
        of("test_discovery", "damage_that_disguises_a_table_fails_the_whole_archive"),
    ),
    Mutation(
        "format: bad member kept from the review",
        "ingest/formats/conversion.py",
        "tuple(discovery.skipped)",
        "()",
        within(
            "pipeline/test_archive_members.py", "a_workbook_whose_sheet_comes_back_empty_is_held"
        ),
    ),
    Mutation(
        "format: XLSX that loses old dates",
        XLSX,
        "text = _NEGATIVE.sub(self._old_date, text)",
        "pass",
        OLD_DATES,
    ),
    Mutation(
        "format: XLS that loses old dates",
        LOST,
        "row[at] = _before_epoch(item.value, epoch)",
        "pass",
        OLD_DATES,
    ),
    Mutation(
        "format: XLSX that loses error cells",
        XLSX,
        r'text = _ERROR_TYPE.sub(rb"\1str", text)',
        "pass",
        ERROR_CELLS,
    ),
    Mutation(
        "format: XLS and XLSB that lose error cells",
        LOST,
        "row[at] = item.value",
        "pass",
        ERROR_CELLS,
    ),
    Mutation(
        "format: merged cells left null",
        "ingest/formats/workbooks/sheet_reader.py",
        "self._merged.fill_down(body)",
        "body",
        of("workbooks/test_sheet_reader", "a_value_merged_downwards_is_in_each_of_its_rows"),
    ),
    Mutation(
        "format: workbook with any memory",
        "ingest/formats/workbooks/calamine_child.py",
        "resource.setrlimit(resource.RLIMIT_AS, (memory, memory))",
        "pass",
        of("test_memory", "a_small_file_is_read_in_bounded_memory_or_refused_by_a_limit"),
    ),
    Mutation(
        "format: Parquet read in steps of any size",
        PARQUET,
        "rows_per_step(self._path, file.metadata, group, _MAX_STEP_ROWS)",
        "_MAX_STEP_ROWS",
        of("test_memory", "a_small_file_is_read_in_bounded_memory_or_refused_by_a_limit"),
    ),
]
