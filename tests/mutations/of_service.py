from tests.mutations.mutation import Mutation, within

REDIS_CLIENT = "ingest/jobs/redis_client.py"
BROKER = "e2e/test_broker.py"
SURROUNDINGS = "e2e/test_surroundings.py"
ASCII_LOCALE = within(
    SURROUNDINGS, "an_ascii_locale_mirrors_accented_names_and_no_temporary_folder_stays"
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
]
