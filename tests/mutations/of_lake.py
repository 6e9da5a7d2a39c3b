from tests.mutations.mutation import Mutation, within

COMMIT = "ingest/lake/commit.py"
REPAIR = "ingest/lake/metadata/repair.py"
VERIFY = "ingest/lake/maintenance/verify.py"
WRITER = "ingest/lake/writer.py"


def swap(*names):
    return within("lake/test_swap.py", *names)


def purge(*names):
    return within("lake/maintenance/test_purge.py", *names)


def nesting(*names):
    return within("lake/metadata/test_nesting.py", *names)


MUTATIONS = [
    Mutation(
        "lake: a failed swap is not undone",
        COMMIT,
        "repair.settle(store, self._unit, outputs.keys())",
        "pass",
        swap("a_damaged_archive_is_no_worse_after_a_failed_swap"),
    ),
    Mutation(
        "lake: the old tables are not copied before a swap",
        COMMIT,
        "archive(store, old.commit, old.outputs, self._sound_tokens())",
        "pass",
        swap("a_damaged_archive_is_no_worse_after_a_failed_swap"),
    ),
    Mutation(
        "lake: an undone swap may still be recorded",
        COMMIT,
        "if in_steps and not (manifest.intent and manifest.intent.commit == version.commit):",
        "if False:",
        swap("a_writer_whose_swap_was_undone_cannot_finish_it"),
    ),
    Mutation(
        "lake: a lost manifest passes for a crashed swap",
        REPAIR,
        "    if manifest.intent and manifest.intent.keys:",
        "    if manifest.intent:",
        swap("tables_whose_manifest_was_lost_are_not_taken_for_a_crashed_swap"),
    ),
    Mutation(
        "lake: the last table of an archive moves",
        COMMIT,
        "replace(table, name=table.member) if had_siblings else table",
        "table",
        swap("the_last_table_of_an_archive_keeps_its_key"),
    ),
    Mutation(
        "lake: an only table moves when others come",
        COMMIT,
        "(None, self._table_at_stem(tables))",
        "(None,)",
        swap("an_only_table_keeps_its_key_when_others_come_and_go"),
    ),
    Mutation(
        "lake: gc overlooks a dataset that has no manifest yet",
        "ingest/lake/maintenance/references.py",
        "_data_keys(store) - recorded",
        "()",
        within(
            "lake/maintenance/test_retention.py",
            "gc_spares_the_original_of_a_first_commit_that_has_no_manifest_yet",
        ),
    ),
    Mutation(
        "lake: a commit does not put back an original that gc took",
        COMMIT,
        "if not self._store.stat(key):",
        "if False:",
        within(
            "lake/maintenance/test_retention.py",
            "a_commit_puts_back_an_original_that_gc_took_meanwhile",
        ),
    ),
    Mutation(
        "lake: a later run does not purge",
        WRITER,
        "purge.catch_up(self.store, units)",
        "pass",
        purge("the_original_is_reported_until_any_later_run_removes_it"),
    ),
    Mutation(
        "lake: verify overlooks an original with a dropped column",
        VERIFY,
        "purge.leftovers(store, manifests)",
        "()",
        purge("the_original_is_reported_until_any_later_run_removes_it"),
    ),
    Mutation(
        "lake: a dropped column waits in the trash",
        "ingest/lake/maintenance/trash.py",
        "(key in urgent and key not in needed)",
        "False",
        purge("a_purge_that_is_stopped_leaves_nothing_in_the_trash_for_long"),
    ),
    Mutation(
        "lake: a lake may begin inside another's folders",
        WRITER,
        "nesting.check_place(self.store.location)",
        "pass",
        nesting("no_lake_begins_among_anothers_records_or_data"),
    ),
    Mutation(
        "lake: a dataset may begin inside an inner lake",
        WRITER,
        "nesting.check_dataset(self.store, dataset)",
        "pass",
        nesting("no_dataset_begins_in_or_around_an_inner_lake"),
    ),
    Mutation(
        "lake: verify trusts a closing chunk",
        VERIFY,
        'file.proof == "chunked"',
        "False",
        within(
            "lake/maintenance/test_verify.py",
            "a_closing_chunk_is_doubted_until_the_file_is_fetched_again",
        ),
    ),
    Mutation(
        "lake: only the planner learns the form of If-Match",
        "ingest/lake/storage/s3.py",
        "if expect in (ABSENT, ANYTHING):",
        "if True:",
        within(
            "lake/storage/test_s3_faults.py",
            "a_server_that_takes_only_bare_etags_works_in_every_process",
        ),
    ),
    Mutation(
        "lake: a client without credentials is kept",
        "ingest/lake/storage/s3_client.py",
        "session.get_credentials() is None",
        "False",
        within("lake/storage/test_credentials.py", "no_store_is_made_until_there_are_credentials"),
    ),
]
