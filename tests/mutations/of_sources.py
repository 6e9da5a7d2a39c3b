from tests.mutations.mutation import Mutation, within

URL = "ingest/sources/web/url.py"
READER = "ingest/sources/web/index_reader.py"
WALKS = "ingest/transfer/paging/walks.py"


def of_api(*names):
    return within("transfer/paging/test_api.py", *names)


def of_index(*names):
    return within("sources/web/test_index.py", *names)


MUTATIONS = [
    Mutation(
        "copy that replaces what the origin gave",
        "ingest/mirror/copies.py",
        "return unit.fallback == published.files[0].fallback",
        "return True",
        within("mirror/test_copies.py", "copy_with_other_bytes_does_not_replace_what_datasus_gave"),
    ),
    Mutation(
        "copy whose gaps mark units as missing",
        "ingest/sources/datasus/copies.py",
        "self.may_lag = True",
        "pass",
        within(
            "mirror/test_copies.py", "unit_that_a_copy_lacks_is_not_missing_and_is_still_loaded"
        ),
    ),
    Mutation(
        "source that stores a signature",
        URL,
        "url = without_signature(address)",
        "url = address",
        within("sources/test_one_unit.py", "a_secret_is_sent_with_each_request_and_kept_nowhere"),
    ),
    Mutation(
        "source that trusts a cut page",
        "ingest/sources/web/page.py",
        "if not (is_whole or parser.is_closed_list):",
        "if False:",
        [
            *of_index("no_cut_of_an_index_loses_a_file"),
            *within("sources/web/test_links.py", "a_cut_page_is_not_taken_for_a_shorter_one"),
        ],
    ),
    Mutation(
        "source whose subfolders reach private hosts",
        READER,
        "linked_from=self._real_base",
        "linked_from=None",
        of_index("a_subfolder_may_not_redirect_to_another_private_host"),
    ),
    Mutation(
        "API source that sends its key anywhere",
        "ingest/transfer/paging/fetcher.py",
        "self._keys.get(root_of(url), {})",
        "next(iter(self._keys.values()), {})",
        of_api("a_key_goes_to_its_own_host_and_no_other"),
    ),
    Mutation(
        "API source blind to rows that move",
        WALKS,
        "if keys.has_moved(page, self._fetcher.get(url), twice):",
        "if False:",
        of_api("rows_that_move_during_the_walk_are_noticed_though_the_total_is_met"),
    ),
    Mutation(
        "API source that takes any empty page for the end",
        WALKS,
        "if not self._fetcher.get(self.first.url).rows:",
        "if False:",
        of_api("an_app_that_loses_its_database_has_not_ended"),
    ),
]
