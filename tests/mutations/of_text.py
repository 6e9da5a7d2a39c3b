from tests.mutations.mutation import Mutation, within

ODD = "ingest/formats/text/odd_lines.py"
FIXED = "ingest/formats/text/fixed_width.py"
WRITER = "ingest/formats/parquet_writer.py"


def of(file, *names):
    return within(f"formats/{file}.py", *names)


LEAK = of("text/test_doubt", "a_file_that_could_leak_a_dropped_value_is_refused")

MUTATIONS = [
    Mutation(
        "text whose uneven line may shift a dropped value",
        ODD,
        "        if self._options.drop_columns:\n            cells =",
        "        if False:\n            cells =",
        LEAK,
    ),
    Mutation(
        "text whose cells are placed by a guess",
        "ingest/formats/text/repair.py",
        "if cell.strip() and first != len(columns) - 1 - last:",
        "if False:",
        of("text/test_odd_lines", "a_line_with_two_readings_or_none_is_rescued_whole"),
    ),
    Mutation(
        "text that ends within a row",
        ODD,
        "and self._is_cut(line):",
        "and False:",
        of("text/test_odd_lines", "a_text_that_ends_within_a_row_is_cut"),
    ),
    Mutation(
        "text whose firm named Total is left out",
        "ingest/formats/tables/totals.py",
        "if not any([*one.amounts, *rest]) or",
        "if True or",
        of("tables/test_pages", "a_row_that_only_looks_odd_is_data"),
    ),
    Mutation(
        "text of fixed width that is cut",
        FIXED,
        "if is_short and not",
        "if False and not",
        of("text/test_fixed_width", "a_file_cut_within_a_line_is_refused"),
    ),
    Mutation(
        "text codes that merge as numbers",
        "ingest/formats/columns/inference.py",
        "if not found.fits or self.spellings.merge:",
        "if not found.fits:",
        of("columns/test_types", "two_spellings_of_one_number_stay_text_however_far_apart"),
    ),
    Mutation(
        "text read over a row group that is being written",
        WRITER,
        "        self._wait()\n        if rows",
        "        if rows",
        of("columns/test_types", "groups_written_while_the_next_is_read_keep_their_values"),
    ),
    Mutation(
        "text whose last write fails unseen",
        WRITER,
        "writing.result()",
        "writing.exception()",
        of("columns/test_types", "a_failure_of_a_write_in_the_background_fails_the_file"),
    ),
]
