from tests.mutations.mutation import Mutation, within

COMMIT = "ingest/lake/commit.py"
FROZEN = within("lake/test_commit.py", "wherever_a_writer_freezes_only_the_newer_version_remains")

MUTATIONS = [
    Mutation(
        "lake: a late writer commits",
        COMMIT,
        "if manifest.number >= version.number or current != (before and before.commit):",
        "if False:",
        within("lake/test_commit.py", "a_frozen_writer_cannot_replace_newer_data_or_its_manifest"),
    ),
    Mutation(
        "lake: a late writer shows its file over a newer one",
        COMMIT,
        "expect = self._seen[key].token if key in self._seen else ABSENT",
        "expect = ANYTHING",
        FROZEN,
    ),
    Mutation(
        "lake: what a late writer showed stays",
        COMMIT,
        "repair.settle(store, self._unit, [*self._seen, *keys])",
        "pass",
        FROZEN,
    ),
    Mutation(
        "lake: a commit does not put back what gc took",
        COMMIT,
        "self._put(objects, if_missing=True)",
        "None",
        within(
            "lake/maintenance/test_retention.py",
            "a_commit_puts_back_an_original_that_gc_took_meanwhile",
        ),
    ),
    Mutation(
        "lake: a later run does not purge",
        "ingest/lake/writer.py",
        "purge.catch_up(self.store, units)",
        "pass",
        within(
            "lake/maintenance/test_purge.py",
            "the_original_is_reported_until_any_later_run_removes_it",
        ),
    ),
]
