from tests.mutations.mutation import Mutation, within

LESS, ONCE = "mirror/test_less_data.py", "mirror/test_counted_once.py"
MUTATIONS = [
    Mutation(
        "review that holds nothing",
        "ingest/mirror/publication.py",
        "if doubts(verdict.findings):",
        "if False:",
        within(LESS, "a_lost_member_is_held_with_what_changed"),
    ),
    Mutation(
        "review blind to the start of the last version",
        "ingest/mirror/review.py",
        "if old.cut:",
        "if False:",
        within(LESS, "a_gzip_cut_between_its_members_is_held"),
    ),
    Mutation(
        "review that forgets the largest version",
        "ingest/mirror/review.py",
        "return old.review.peaks.get(_key(table), table.rows)",
        "return table.rows",
        within(LESS, "a_loss_counts_from_the_largest_version_since_the_last_acceptance"),
    ),
    Mutation(
        "review whose acceptance covers other bytes",
        "ingest/mirror/publication.py",
        "hold.accepted and hold.is_of(self._files)",
        "hold.accepted",
        within(LESS, "held_bytes_with_a_dropped_value_are_fetched_again_and_must_be_the_same"),
    ),
    Mutation(
        "review that follows no rename",
        "ingest/mirror/overlap.py",
        "if shared.is_half and rows.is_no_chance(",
        "if False and rows.is_no_chance(",
        within(ONCE, "changes_shows_a_rename_as_one_replacement"),
    ),
]
