from tests.mutations.mutation import Mutation, within

OUTBOX = "service/jobs/test_outbox.py"
RECORD = "service/test_mirror_record.py"

MUTATIONS = [
    Mutation(
        "service outbox with no claims",
        "ingest/service/jobs/lua/common.lua",
        " or (holder and holder ~= task) then",
        " then",
        within(OUTBOX, "one_task_at_a_time_has_an_item_and_none_after_it_is_done"),
    ),
    Mutation(
        "service max_age that takes a rebuild for new data",
        "ingest/lake/reports/mirrors.py",
        "        first = earlier\n",
        "",
        within(RECORD, "only_new_bytes_of_the_mirrors_own_files_make_it_younger"),
    ),
    Mutation(
        "service job that succeeds over a failed push",
        "ingest/service/jobs/lua/common.lua",
        "+ tally(job, 'failed_pushes') == 0",
        "== 0",
        within(RECORD, "a_push_is_behind_from_its_first_failure_until_one_works"),
    ),
    Mutation(
        "service job that succeeds over a doubt",
        "ingest/service/jobs/lua/common.lua",
        " + tally(job, 'doubts')",
        "",
        within("service/jobs/leasing/test_leases.py", "a_doubt_of_the_job_itself_fails_it"),
    ),
    Mutation(
        "service that sends a password through Redis",
        "ingest/service/config.py",
        "target = without_password(self.target)",
        "target = self.target",
        within("service/test_config.py", "a_mirrors_job_names_its_target_without_the_password"),
    ),
    Mutation(
        "service that lets any job name a target",
        "ingest/mirror/validation.py",
        "if request.pushes and (request.restricted or not request.mirror):",
        "if False:",
        within("e2e/test_pushes.py", "a_restricted_job_cannot_name_a_target"),
    ),
]
