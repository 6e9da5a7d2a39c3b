from tests.mutations.mutation import Mutation, within

REDIS_CLIENT = "ingest/service/jobs/redis_client.py"
BROKER = "e2e/test_broker.py"
SURROUNDINGS = "e2e/test_surroundings.py"
ASCII_LOCALE = within(
    SURROUNDINGS, "an_ascii_locale_mirrors_accented_names_and_no_temporary_folder_stays"
)
OUTBOX = "jobs/test_outbox.py"
DIGEST_TEXT = "ingest/service/followups/digest_text.py"
STAYS_TEXT = within(
    "pipeline/followups/test_digest_text.py",
    "an_origins_text_stays_text_for_html_markdown_and_chats",
)
OWN_BYTES = within(
    "pipeline/test_mirror_record.py", "only_new_bytes_of_the_mirrors_own_files_make_it_younger"
)

MUTATIONS = [
    Mutation(
        "service that stays with a demoted Redis",
        REDIS_CLIENT,
        "if not (isinstance(error, redis.ReadOnlyError) or _DEMOTED.search(str(error))):",
        "if True:",
        within(
            BROKER,
            "a_client_submits_to_the_new_primary_after_a_failover",
            "a_worker_goes_on_after_a_failover",
        ),
    ),
    Mutation(
        "service that cannot read Celery's spelling of a TLS option",
        REDIS_CLIENT,
        'if "ssl_cert_reqs" in given:',
        "if False:",
        within(BROKER, "a_tls_url_may_be_spelt_as_celery_spells_it"),
    ),
    Mutation(
        "service whose children wait for their pipe to close",
        "ingest/runner/children.py",
        'child.stdin.write("\\n")',
        "pass",
        within(SURROUNDINGS, "a_caller_that_forks_gets_its_report_and_no_process_stays"),
    ),
    Mutation(
        "service that leaves its pools' temporary folders",
        "tasks/worker.py",
        "celery_internals.make_no_temporary_folder()",
        "pass",
        ASCII_LOCALE,
    ),
    Mutation(
        "service that keeps an ASCII locale",
        "ingest/__main__.py",
        'if sys.getfilesystemencoding() == "ascii":',
        "if False:",
        ASCII_LOCALE,
    ),
    Mutation(
        "service blind to a container's quota",
        "tasks/cores.py",
        "if quota.isdigit():",
        "if False:",
        within("tasks/test_cores.py", "a_containers_quota_limits_the_hosts_cores"),
    ),
    Mutation(
        "service outbox with no claims",
        "ingest/service/jobs/lua/outbox.lua",
        " or (holder and holder ~= task) then",
        " then",
        within(OUTBOX, "one_task_at_a_time_has_an_item_and_none_after_it_is_done"),
    ),
    Mutation(
        "service outbox that never catches up",
        "ingest/service/followups/outbox_task.py",
        "item.shelve()",
        "item.settle()",
        within(OUTBOX, "an_outage_longer_than_the_retries_is_caught_up_later"),
    ),
    Mutation(
        "service message with an origin's line breaks",
        DIGEST_TEXT,
        "printable(without_signatures(line))",
        "without_signatures(line)",
        STAYS_TEXT,
    ),
    Mutation(
        "service message that is not marked as text",
        "ingest/service/followups/notifications.py",
        "kind, NotifyFormat.TEXT)",
        "kind)",
        STAYS_TEXT,
    ),
    Mutation(
        "service message that repeats itself",
        "ingest/service/followups/digest.py",
        "if section.fingerprint == before and not section.news:",
        "if False:",
        within(
            "e2e/test_morning_message.py",
            "the_service_keeps_up_its_lake_and_tells_each_trouble_once",
        ),
    ),
    Mutation(
        "service max_age that takes a rebuild for new data",
        "ingest/lake/reports/freshness.py",
        "        first = earlier\n",
        "",
        OWN_BYTES,
    ),
    Mutation(
        "service max_age that counts another mirror's files",
        "ingest/service/mirror_record.py",
        " if ours & unit.data_keys",
        "",
        OWN_BYTES,
    ),
    Mutation(
        "service retry that a second click doubles",
        "ingest/service/jobs/lua/jobs.lua",
        "if retry and is_open(retry) then",
        "if false then",
        within("jobs/test_job_store.py", "a_retry_is_linked_both_ways_and_asking_twice_makes_one"),
    ),
    Mutation(
        "service job that succeeds over a failed push",
        "ingest/service/jobs/lua/common.lua",
        " + tally(job, 'failed_pushes')",
        "",
        within(
            "jobs/test_job_store.py",
            "a_job_ends_with_its_last_push_and_a_repeated_result_counts_once",
        ),
    ),
    Mutation(
        "service push that overtakes a later job's",
        "ingest/service/followups/push.py",
        "mirror and mirror.pushed_by == report.job",
        "mirror",
        within(
            "jobs/test_job_store.py",
            "a_push_is_dropped_once_its_job_is_cancelled_expired_or_overtaken",
        ),
    ),
    Mutation(
        "service that sends a password through Redis",
        "ingest/service/config.py",
        "target = without_password(self.target)",
        "target = self.target",
        within("test_config.py", "a_mirrors_job_names_its_target_without_the_password"),
    ),
    Mutation(
        "service that lets any job name a target",
        "ingest/mirror/validation.py",
        "if request.pushes and (request.restricted or not request.mirror):",
        "if False:",
        within("e2e/test_pushes.py", "a_restricted_job_cannot_name_a_target"),
    ),
]
