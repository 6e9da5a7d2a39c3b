from tests.mutations.mutation import Mutation, within

CSV = "ingest/formats/text/csv.py"
HEAD = "ingest/formats/text/csv_head.py"
FIXED = "ingest/formats/text/fixed_width.py"
WRITER = "ingest/formats/parquet_writer.py"


def of(file, *names):
    return within(f"formats/{file}.py", *names)


LEAK = of("text/test_doubt", "a_file_that_could_leak_a_dropped_value_is_refused")

MUTATIONS = [
    Mutation(
        "text whose empty extra cell may shift a dropped value",
        CSV,
        "Oddity.TOO_LONG, Oddity.EMPTY_SURPLUS)",
        "Oddity.TOO_LONG)",
        LEAK,
    ),
    Mutation(
        "text whose quotes may hide a dropped value",
        CSV,
        "refuse_shifted([Oddity.HIDDEN_ROWS]",
        "refuse_shifted([]",
        LEAK,
    ),
    Mutation(
        "text that collapses into one column unreported",
        HEAD,
        "if mark := self.other_separator():",
        "if mark := None:",
        of("text/test_doubt", "one_column_that_splits_evenly_names_the_delimiter"),
    ),
    Mutation(
        "text whose header hides rows unreported",
        HEAD,
        "line.span > 1 and self.hides_rows()",
        "False",
        of("text/test_doubt", "a_lone_quote_in_the_header_is_refused_or_reported"),
    ),
    Mutation(
        "text whose sparse row passes for a footer",
        "ingest/formats/readers/header_detection.py",
        "if len(row) >= width and len(cells) > 1 and not is_label:",
        "if False:",
        of("text/test_doubt", "a_full_row_with_several_values_is_never_a_footer"),
    ),
    Mutation(
        "text of fixed width read as one column",
        CSV,
        "and head.is_fixed_width()",
        "and False",
        of("text/test_fixed_width", "without_a_layout_the_file_is_named_for_what_it_is"),
    ),
    Mutation(
        "text of fixed width that is cut",
        FIXED,
        "if is_short and not",
        "if False and not",
        of("text/test_fixed_width", "a_file_cut_within_a_line_is_refused"),
    ),
    Mutation(
        "text of JSON that is one page",
        "ingest/formats/json/reader.py",
        "self._check_whole(array, others)",
        "pass",
        of("json/test_envelope", "one_page_of_a_longer_reply_is_refused_unless_it_is_asked_for"),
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
        "        self._wait()\n        if group.rows",
        "        if group.rows",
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
