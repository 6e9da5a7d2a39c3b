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
]
