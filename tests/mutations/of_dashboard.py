from tests.mutations.mutation import Mutation, within

MUTATIONS = [
    Mutation(
        "dashboard whose session outlives signing out",
        "ingest/web/dashboard/sign_in.py",
        "service.credentials.end_session(request)",
        "pass",
        within(
            "web/test_browser.py",
            "signing_in_leads_to_the_page_asked_for_and_signing_out_ends_the_session",
        ),
    ),
    Mutation(
        "dashboard that sends a browser to another site",
        "ingest/web/dashboard/sign_in.py",
        'path if _OWN_PAGE.fullmatch(path) else "/"',
        "path",
        within("web/test_guard.py", "signing_in_leads_only_to_a_page_of_this_server"),
    ),
    Mutation(
        "dashboard that retries a job twice",
        "ingest/web/dashboard/jobs.py",
        'idempotency_key=f"dashboard retry {job.id}"',
        "",
        within(
            "web/test_browser.py",
            "two_clicks_on_retry_make_one_job_and_the_two_jobs_name_each_other",
        ),
    ),
    Mutation(
        "dashboard that offers to retry a held file",
        "ingest/web/wording.py",
        " and not only_held",
        "",
        within("web/test_attention.py", "retry_is_offered_only_where_it_can_help"),
    ),
    Mutation(
        "dashboard that passes an old reading for a new one",
        "ingest/web/coverage_cache.py",
        "is_pending=is_behind",
        "is_pending=False",
        within("web/test_dashboard.py", "an_older_reading_says_so_until_the_page_has_caught_up"),
    ),
    Mutation(
        "dashboard that guesses between two jobs",
        "ingest/service/jobs/search.py",
        "if len(found) > 1 and given not in found:",
        "found = found[:1]\n    if False:",
        within("web/test_job_pages.py", "a_short_id_is_enough_unless_two_jobs_share_it"),
    ),
]
