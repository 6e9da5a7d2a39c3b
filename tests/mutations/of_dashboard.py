from tests.mutations.mutation import Mutation, within

MUTATIONS = [
    Mutation(
        "dashboard that groups by a CPF",
        "ingest/web/explore/masking.py",
        "        if self.hides(column):",
        "        if False:",
        within("web/test_masking.py", "a_masked_column_is_not_offered"),
    ),
    Mutation(
        "dashboard that shows rows to anyone",
        "ingest/web/explore/routes.py",
        "if not VISITOR.get().is_signed_in:",
        "if False:",
        within("web/test_masking.py", "rows_need_a_sign_in"),
    ),
    Mutation(
        "dashboard that sends a browser to another site",
        "ingest/web/dashboard/sign_in.py",
        'path if _OWN_PAGE.fullmatch(path) else links.address("/")',
        "path",
        within("web/test_guard.py", "signing_in_leads_only_to_a_page_of_this_server"),
    ),
    Mutation(
        "dashboard whose second token can change things",
        "ingest/web/auth.py",
        'role == "reader" and',
        "False and",
        within("web/test_guard.py", "the_second_token_reads_everything_and_changes_nothing"),
    ),
    Mutation(
        "dashboard that accepts bytes that nobody saw",
        "ingest/web/dashboard/decisions.py",
        ' or shown != form.get("bytes")',
        "",
        within("web/test_decisions.py", "only_the_bytes_that_were_shown_are_accepted"),
    ),
]
