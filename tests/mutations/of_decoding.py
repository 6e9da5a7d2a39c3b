from tests.mutations.mutation import Mutation, within

CODE_TABLES = "ingest/decoding/code_tables.py"
LABELS = "ingest/decoding/labels.py"
LABEL_TESTS = "decoding/test_labels.py"
LAST_LINE = within(LABEL_TESTS, "a_code_gets_the_label_of_its_last_line_or_none")
NOT_GUESSED = within(LABEL_TESTS, "a_column_with_several_tables_and_no_pin_is_not_guessed")
OF_THE_DAY = within(
    LABEL_TESTS, "the_past_has_the_labels_of_its_day_and_an_override_yields_to_a_new_label"
)

MUTATIONS = [
    Mutation(
        "decoding: let a range win over a later line",
        CODE_TABLES,
        "if found is not None and row < found:",
        "if False:",
        LAST_LINE,
    ),
    Mutation(
        "decoding: let a line for the rest take every code",
        CODE_TABLES,
        'if not first and last in ("9" * width, "Z" * width):',
        "if False:",
        LAST_LINE,
    ),
    Mutation(
        "decoding: put a short code in a range",
        CODE_TABLES,
        "if is_digits(code) and len(code) < self.width:",
        "if False:",
        LAST_LINE,
    ),
    Mutation(
        "decoding: give the past today's labels",
        CODE_TABLES,
        "snapshot.take(store, dataset, as_of)",
        "snapshot.take(store, dataset)",
        OF_THE_DAY,
    ),
    Mutation(
        "decoding: override a label that the kit has changed",
        CODE_TABLES,
        "if better and better.official == text:",
        "if better:",
        OF_THE_DAY,
    ),
    Mutation(
        "decoding: take the first of several tables",
        LABELS,
        "if one.start == 1}) == 1",
        "if one.start == 1}) >= 1",
        NOT_GUESSED,
    ),
    Mutation(
        "decoding: label a disease's own codes from the generic DEF",
        LABELS,
        "if not (is_generic and one.column_name in self._era.not_generic):",
        "if True:",
        NOT_GUESSED,
    ),
    Mutation(
        "decoding: decode a whole batch by the rules of its first file",
        "ingest/lake/query/duckdb_functions.py",
        "files[number - 1]",
        "files[arrays[0][0].as_py() - 1]",
        within(
            "decoding/test_table.py", "rows_of_several_files_in_one_batch_get_each_their_own_rules"
        ),
    ),
    Mutation(
        "decoding: take a damaged kit for one with a bad table",
        "ingest/formats/datasus/kit.py",
        "drain(member.chunks())",
        "pass",
        within("formats/datasus/test_tabwin.py", "a_damaged_archive_is_no_kit_with_fewer_labels"),
    ),
    Mutation(
        "decoding: move the code tables with --dataset",
        "ingest/mirror/identity.py",
        "self._request.dataset if is_named else None",
        "self._request.dataset",
        within(
            "decoding/test_jobs.py",
            "code_tables_are_fetched_once_under_their_own_names_and_options",
        ),
    ),
]
