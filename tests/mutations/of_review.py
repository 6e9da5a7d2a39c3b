from tests.mutations.mutation import Mutation, within

REVIEW = "ingest/mirror/review.py"
ERROR_BODIES = "ingest.formats.error_bodies.py"
DETECTION = "ingest/mirror/change_detection.py"
PUBLISH = "ingest/mirror/publish.py"
OUTLIERS = "ingest/lake/reports/outliers.py"
DOUBLES = "ingest/lake/reports/doubles.py"


def of_review(*names):
    return within("pipeline/test_review.py", *names)


def of_detection(*names):
    return within("pipeline/test_change_detection.py", *names)


def of_finalize(*names):
    return within("pipeline/test_finalize.py", *names)


MUTATIONS = [
    Mutation(
        "review that holds nothing",
        PUBLISH,
        "if findings.hold:",
        "if False:",
        of_review("a_short_text_is_not_taken_for_a_first_dbc"),
    ),
    Mutation(
        "review blind to error messages",
        ERROR_BODIES,
        "kind := message_in(tail)",
        "kind := None",
        of_review("an_error_body_is_not_published_as_a_first_version"),
    ),
    Mutation(
        "review blind to traces",
        ERROR_BODIES,
        "kind := trace_in(tail)",
        "kind := None",
        of_review("a_trace_is_found_inside_an_archive"),
    ),
    Mutation(
        "review that lets a table fall to no rows",
        REVIEW,
        "if _rows(before) and not _rows(after):",
        "if False:",
        of_review("accept_shrink_publishes_a_held_file_and_says_what_it_let_through"),
    ),
    Mutation(
        "review that lets every column change",
        REVIEW,
        "old.same_bytes or is_repair or",
        "True or",
        of_review("a_version_that_shares_no_column_is_held"),
    ),
    Mutation(
        "review blind to bad members",
        REVIEW,
        "in new.skipped:",
        "in ():",
        of_review("an_archive_that_loses_a_table_to_a_bad_member_is_held"),
    ),
    Mutation(
        "review whose --accept-shrink restores columns",
        REVIEW,
        "if not terms.restore_columns and",
        "if not (terms.restore_columns or terms.accept_shrink) and",
        of_review("a_dropped_column_comes_back_only_with_its_own_flag"),
    ),
    Mutation(
        "review that forgets what a dataset drops",
        PUBLISH,
        "Baseline(dropped_columns=task.work.dropped_columns)",
        "Baseline()",
        of_review("a_new_unit_may_not_bring_a_column_that_its_dataset_drops"),
    ),
    Mutation(
        "review whose holds outlast a flag",
        DETECTION,
        "return hold.terms == terms",
        "return True",
        of_detection("mended_options_end_a_hold"),
    ),
    Mutation(
        "review whose held files are fetched every night",
        DETECTION,
        "return hold.terms == terms",
        "return False",
        of_detection("a_held_file_is_not_fetched_again_until_it_changes"),
    ),
    Mutation(
        "review that trusts a stored closing chunk",
        DETECTION,
        'if old.proof == "chunked":',
        "if False:",
        of_detection("a_file_proved_only_by_its_closing_chunk_is_fetched_once_more"),
    ),
    Mutation(
        "review that never clears a failure",
        PUBLISH,
        "lake_writer.mark_present(unit.dataset, unit.id)",
        "pass",
        of_detection("a_forced_run_of_the_same_file_ends_a_failure"),
    ),
    Mutation(
        "review with no record of a failed task",
        "ingest/mirror/unit_task.py",
        "self._record_failure([self.unit], error)",
        "pass",
        within(
            "e2e/test_review.py", "bad_nights_leave_the_data_alone_and_show_until_they_are_mended"
        ),
    ),
    Mutation(
        "review blind to thin months",
        OUTLIERS,
        "_THIN_SHARE = 0.1",
        "_THIN_SHARE = 0",
        of_finalize("a_new_month_with_few_rows_or_a_column_less_is_reported"),
    ),
    Mutation(
        "review blind to unrelated units",
        OUTLIERS,
        "*_unrelated(shapes), ",
        "",
        of_finalize("a_unit_that_shares_no_column_with_its_dataset_is_reported_even_in_one_job"),
    ),
    Mutation(
        "review blind to equal bytes",
        DOUBLES,
        "(partitions, hashes, version.options.tables)",
        "manifest.unit_id",
        of_finalize("the_same_bytes_twice_name_both_units_and_the_command"),
    ),
    Mutation(
        "review blind to respelled doubles",
        DOUBLES,
        "normalise(manifest.unit_id)",
        "manifest.unit_id",
        of_finalize("a_lake_that_holds_one_file_under_two_spellings_is_told"),
    ),
    Mutation(
        "an error message with no length is called a cut file",
        "ingest/transfer/proof.py",
        "raise NoTableSentError(cause) from None",
        "raise",
        within(
            "e2e/test_review.py", "bad_nights_leave_the_data_alone_and_show_until_they_are_mended"
        ),
    ),
    Mutation(
        "an error in prose is called a corrupt file",
        PUBLISH,
        "if published and error_bodies",
        "if False and error_bodies",
        of_review("an_error_that_cannot_be_read_as_a_table_is_held_too"),
    ),
]
