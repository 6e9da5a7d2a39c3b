from tests.mutations.mutation import Mutation, within

FILES = "ingest/lake/query/store_files.py"
LOAD = "ingest/api/load.py"
LOAD_TESTS = "api/test_load.py"
IN_PLACE = within(
    "lake/query/test_snapshot.py", "a_file_that_is_replaced_in_place_is_refused_and_never_mixed"
)

MUTATIONS = [
    Mutation(
        "query: read whatever is at a file's key",
        FILES,
        "if found and data_file.may_change:",
        "if False:",
        IN_PLACE,
    ),
    Mutation(
        "query: join ranges of two versions of a file",
        FILES,
        "found[1].token != stored.token",
        "False",
        IN_PLACE,
    ),
    Mutation(
        "query: let pyarrow read a file with other names or types",
        "ingest/lake/query/arrow_dataset.py",
        "or data_file.output.schema_id in self._unlike",
        "or False",
        within("lake/query/test_table.py", "layouts_unite_under_the_newest_spelling_without_loss"),
    ),
    Mutation(
        "query: take an empty list of sources for the whole dataset",
        "ingest/api/lake.py",
        'raise UsageError("`sources` is empty. Leave it out to retire the whole dataset.")',
        "pass",
        within("api/test_lake.py", "arguments_that_would_remove_too_much_are_refused"),
    ),
    Mutation(
        "query: load the rest when a file failed or is held",
        LOAD,
        "if problems:",
        "if False:",
        within(LOAD_TESTS, "one_bad_file_keeps_back_all_the_rows"),
    ),
    Mutation(
        "query: load a unit from each dataset that has it",
        LOAD,
        "u.unit_id not in known and ",
        "",
        within(LOAD_TESTS, "offline_a_unit_in_two_datasets_is_given_once"),
    ),
]
