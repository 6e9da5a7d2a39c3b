from tests.mutations.mutation import Mutation, within

CURSOR = "ingest/lake/reports/cursor.py"
REVIEW = "ingest/delivery/review.py"
PLAN = "ingest/delivery/plan.py"
ROWS = "ingest/delivery/rows.py"
POSTGRES = "ingest/delivery/postgres.py"
DELTA_LOG = "ingest/delivery/delta_log.py"


def changes(name):
    return within("lake/reports/test_changes.py", name)


def contract(name):
    return within("delivery/test_contract.py", name)


def review(name):
    return within("delivery/test_review.py", name)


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
        "changes: overlook history that was lost",
        CURSOR,
        "if reduce(xor, _ids(cut), 0) == checkpoint.checksum:",
        "if True:",
        changes("a_lake_restored_from_a_backup_lists_everything_again"),
    ),
    Mutation(
        "push: count no rows", ROWS, "if found != expected[unit.unit_id]:", "if False:", INCOMPLETE
    ),
    Mutation(
        "push: apply a new filter to new units only",
        PLAN,
        "digest(recipe, *texts)",
        "digest(*texts)",
        contract("a_change_of_filter_or_columns_is_applied_to_the_whole_table"),
    ),
    Mutation(
        "push: commit the deletion before the copy",
        POSTGRES,
        "        if not alterations:\n",
        "        self._session.commit()\n        if not alterations:\n",
        contract("a_push_killed_at_any_step_leaves_the_old_rows_or_the_new"),
    ),
    Mutation("push: take no turns", POSTGRES, "pg_advisory_xact_lock(", "abs(", RACE),
    Mutation(
        "push: write over another writer's Delta commit",
        DELTA_LOG,
        "path.hardlink_to(Path(store.location, draft))",
        "path.write_bytes(body)",
        RACE,
    ),
    Mutation(
        "push: remove what the lake never knew",
        REVIEW,
        "if not request.adopt and (",
        "if False and (",
        review("an_empty_lake_removes_nothing_until_it_adopts_the_table"),
    ),
    Mutation(
        "push: turn numbers into text",
        REVIEW,
        "if changed and not request.accept_types:",
        "if False:",
        review("a_type_that_would_break_readers_is_held_and_a_wider_one_is_not"),
    ),
]
