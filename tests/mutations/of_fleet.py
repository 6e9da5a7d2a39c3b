from tests.mutations.mutation import Mutation, within

CHAOS = within(
    "chaos/test_chaos.py", "every_object_is_a_whole_version_and_the_newest_wins_whatever_is_killed"
)
MUTATIONS = [
    Mutation(
        "chaos with leases that never lapse",
        "ingest/service/jobs/lua/hosts.lua",
        "key('leases'), '-inf', after(0)",
        "key('leases'), '-inf', '-inf'",
        CHAOS,
    ),
    Mutation(
        "run that succeeds over a failed file",
        "ingest/runner/local/jobs.py",
        'summary.counts["failed"] or ',
        "",
        within("runner/test_run.py", "a_cut_is_retried_and_a_failure_costs_one_file"),
    ),
]
