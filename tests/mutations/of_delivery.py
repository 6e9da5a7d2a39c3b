from tests.mutations.mutation import Mutation, within

CURSOR = "ingest/lake/reports/cursor.py"
CHANGES = "ingest/lake/reports/changes.py"
PUSH = "ingest/delivery/push.py"
PLAN = "ingest/delivery/plan.py"
ROWS = "ingest/delivery/rows.py"
POSTGRES = "ingest/delivery/postgres.py"
DELTA = "ingest/delivery/delta.py"
DELTA_LOG = "ingest/delivery/delta_log.py"


def changes(name):
    return within("lake/reports/test_changes.py", name)


def contract(name):
    return within("delivery/test_contract.py", name)


def postgres(name):
    return within("delivery/test_postgres.py", name)


RACE = contract("of_two_racing_pushes_the_newer_rows_stay")
INCOMPLETE = contract("a_push_that_cannot_give_every_row_changes_nothing")

MUTATIONS = [
    Mutation(
        "changes: take the cursor for a time",
        CURSOR,
        "return Seen(guess ^ wrong)",
        "return Seen(guess)",
        changes("a_wrong_clock_hides_nothing_and_repeats_nothing"),
    ),
    Mutation(
        "changes: trust a filter that has overflowed",
        CURSOR,
        "return None if any(cells) else found",
        "return found",
        changes("however_many_events_are_late_none_counts_as_seen"),
    ),
    Mutation(
        "changes: overlook history that was lost",
        CURSOR,
        "if reduce(xor, _ids(cut), 0) == checkpoint.checksum:",
        "if True:",
        changes("a_lake_restored_from_a_backup_lists_everything_again"),
    ),
    Mutation(
        "changes: skip an unreadable manifest",
        CHANGES,
        "if units.unreadable:",
        "if False:",
        changes("an_unreadable_manifest_is_not_taken_for_no_change"),
    ),
    Mutation(
        "push: take an unreadable manifest for a retired unit",
        PUSH,
        "if units.unreadable:",
        "if False:",
        INCOMPLETE,
    ),
    Mutation(
        "push: count no rows", ROWS, "if found != file.version.rows:", "if False:", INCOMPLETE
    ),
    Mutation(
        "push: replace another dataset",
        PUSH,
        "if old.dataset != dataset:",
        "if False:",
        contract("the_table_of_another_dataset_is_left_alone"),
    ),
    Mutation(
        "push: apply a new filter to new units only",
        PLAN,
        "digest(recipe, *texts)",
        "digest(*texts)",
        contract("a_change_of_filter_or_columns_is_applied_to_the_whole_table"),
    ),
    Mutation(
        "push: keep the labels of an old kit",
        ROWS,
        "decoded.fingerprint + repr(renamed)",
        "repr(renamed)",
        contract("a_change_of_decoding_is_applied_to_the_whole_table"),
    ),
    Mutation(
        "push: leave a final file marked preliminary",
        PLAN,
        "            str(file.version.release),\n",
        "",
        contract("a_file_that_becomes_final_with_the_same_bytes_is_updated"),
    ),
    Mutation(
        "push: let the database write numbers as text",
        PLAN,
        "_values_survive(old, shape) and ",
        "",
        contract("columns_come_and_go_and_types_widen"),
    ),
    Mutation(
        "push: commit the deletion before the copy",
        POSTGRES,
        "        if not alterations:\n",
        "        self._connection.commit()\n        if not alterations:\n",
        contract("a_push_killed_at_any_step_leaves_the_old_rows_or_the_new"),
    ),
    Mutation("push: take no turns", POSTGRES, "pg_advisory_xact_lock(", "abs(", RACE),
    Mutation(
        "push: take over a table that has the name of ours",
        POSTGRES,
        "if not (is_marked and (",
        "if not (self._exists(self._states) and (",
        postgres("a_dropped_table_is_made_again_and_its_successor_is_not_ours"),
    ),
    Mutation(
        "push: send UTF-8 as the database's encoding",
        POSTGRES,
        "SET client_encoding = 'UTF8'",
        "SELECT 1",
        postgres("accents_survive_in_a_latin1_database"),
    ),
    Mutation(
        "push: give up on losing a race for a Delta table",
        DELTA,
        "and now.version() != before:",
        "and False:",
        RACE,
    ),
    Mutation(
        "push: write over another writer's Delta commit",
        DELTA_LOG,
        "path.hardlink_to(Path(store.location, draft))",
        "path.write_bytes(body)",
        RACE,
    ),
    Mutation(
        "push: swap whole files of a Delta table that has rules",
        DELTA,
        "if self._table and not entry.is_enough():",
        "if False:",
        within("delivery/test_delta.py", "the_rules_and_columns_that_another_tool_added_stay"),
    ),
    Mutation(
        "push: take over a Delta table",
        DELTA,
        'raise foreign_table(f"The Delta table {store.location}")',
        "return PushState(dataset=self._dataset)",
        contract("a_table_that_ingest_did_not_make_is_left_alone"),
    ),
    Mutation(
        "push: trust the record of a restored Delta table",
        DELTA,
        "if _agrees(self._table, state):",
        "if True:",
        within(
            "delivery/test_delta.py", "a_table_that_no_longer_matches_its_record_is_written_again"
        ),
    ),
]
