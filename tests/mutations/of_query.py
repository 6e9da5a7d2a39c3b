from tests.mutations.mutation import Mutation, within

PINNED = "ingest/lake/query/arrow_fs/pinned_file.py"
LOAD = "ingest/api/load.py"
SNAPSHOT_TESTS = "lake/query/test_snapshot.py"
TABLE_TESTS = "lake/query/test_table.py"
LOAD_TESTS = "python_api/test_load.py"

MUTATIONS = [
    Mutation(
        "query: read whatever is at a file's key",
        PINNED,
        "if data_file.commit.encode() in read_footer(file):",
        "if file:",
        within(
            SNAPSHOT_TESTS,
            "a_replaced_file_is_read_as_it_was",
            "an_archive_is_never_seen_half_swapped",
        ),
    ),
    Mutation(
        "query: join ranges of two versions of an S3 object",
        PINNED,
        "if found and found[1].token == self._stored.token:",
        "if found:",
        within(SNAPSHOT_TESTS, "a_file_replaced_in_the_middle_of_its_read_keeps_its_bytes"),
    ),
    Mutation(
        "query: let a conversion with other columns stand in",
        PINNED,
        "if candidate.output.model_dump(include=shape) == wanted:",
        "if candidate:",
        within(SNAPSHOT_TESTS, "a_column_dropped_since_is_not_given_as_nulls"),
    ),
    Mutation(
        "query: never look for a replaced file in past/",
        "ingest/lake/query/snapshot.py",
        "(output.key, past) if is_current",
        "(output.key,) if is_current",
        within(SNAPSHOT_TESTS, "an_export_copies_the_bytes_of_its_snapshot"),
    ),
    Mutation(
        "query: give pyarrow a column with one of its own names",
        "ingest/lake/query/arrow_dataset.py",
        "self._merged.reserve(_SCANNER_COLUMNS)",
        "pass",
        within(TABLE_TESTS, "a_column_may_have_a_name_that_an_engine_uses_itself"),
    ),
    Mutation(
        "query: print an origin's escape codes in the view",
        "ingest/lake/query/duckdb_view.py",
        "printable(code[0])",
        "code[0]",
        within(TABLE_TESTS, "the_printed_view_holds_no_code_that_a_terminal_obeys"),
    ),
    Mutation(
        "query: take an empty list of sources for the whole dataset",
        "ingest/api/lake.py",
        "if named is not None and not named:",
        "if False:",
        within("python_api/test_lake.py", "arguments_that_would_remove_too_much_are_refused"),
    ),
    Mutation(
        "query: load the rest when a file failed or is held",
        LOAD,
        "if problems:",
        "if False:",
        within(
            LOAD_TESTS,
            "one_bad_file_keeps_back_all_the_rows",
            "offline_a_held_or_failed_unit_raises_too",
        ),
    ),
    Mutation(
        "query: load a unit from each dataset that has it",
        LOAD,
        "u.unit_id not in known and ",
        "",
        within(LOAD_TESTS, "offline_a_unit_in_two_datasets_is_given_once"),
    ),
]
