from tests.mutations.mutation import Mutation, within

FILES = "ingest/sources/files.py"
URL = "ingest/sources/web/url.py"
MATCHING = "ingest/sources/matching.py"
PORTALS = "ingest/sources/portals/base.py"
READER = "ingest/sources/web/index_reader.py"
ROWS = "ingest/sources/web/index_rows.py"
TEMPLATE = "ingest/sources/template.py"
TALLY = "ingest/transfer/paging/tally.py"
WALKS = "ingest/transfer/paging/walks.py"


def of_api(*names):
    return within("paging/test_api.py", *names)


def of_index(*names):
    return within("sources/web/test_index.py", *names)


def of_identity(*names):
    return within("pipeline/test_identity.py", *names)


MUTATIONS = [
    Mutation(
        "source that keeps a URL's spelling as its id",
        URL,
        "self._id = normalise(self.uri)",
        "self._id = self.uri",
        of_identity("two_spellings_in_one_job_are_fetched_once"),
    ),
    Mutation(
        "source that stores a signature",
        URL,
        "url = without_signature(self.uri)",
        "url = self.uri",
        of_identity("a_signature_is_kept_for_the_download_alone"),
    ),
    Mutation(
        "source blind to the ids of an older lake",
        MATCHING,
        "{normalise(state.unit_id): state for state in states if state.published}",
        "{}",
        of_identity("the_units_of_a_released_lake_keep_their_ids_and_datasets"),
    ),
    Mutation(
        "source that pairs no rename",
        MATCHING,
        "if len(new) == len(olds) == 1:",
        "if False:",
        of_identity(
            "a_file_renamed_in_case_alone_keeps_its_unit",
            "a_resource_uploaded_again_replaces_the_deleted_one",
        ),
    ),
    Mutation(
        "source that guesses between two renames",
        MATCHING,
        "if len(new) == len(olds) == 1:",
        "if new:",
        of_identity("a_rename_with_two_candidates_overwrites_nothing_and_warns"),
    ),
    Mutation(
        "source that forgets twins",
        PORTALS,
        "(file.resource_id or first_id, *file.twins)",
        "(file.resource_id or first_id,)",
        of_identity("twins_stay_twins_while_one_title_is_a_night_behind"),
    ),
    Mutation(
        "source that moves a stored unit's dataset",
        "ingest/mirror/identity.py",
        "former = source.former_dataset(unit)",
        "former = None",
        of_identity("a_unit_stored_with_the_default_ftps_port_keeps_its_dataset"),
    ),
    Mutation(
        "source that takes an upload in progress",
        FILES,
        "elif self._is_being_written(entry, listed):",
        "elif False:",
        within("sources/test_files.py", "an_upload_in_progress_is_skipped_unless_it_is_named"),
    ),
    Mutation(
        "source silent about absent periods",
        "ingest/sources/datasus/absences.py",
        "if (place, year, month) not in found:",
        "if False:",
        within(
            "sources/datasus/test_absences.py",
            "one_warning_names_all_that_was_asked_for_and_is_absent",
        ),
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
        "source that leaves its folder",
        READER,
        "if address.startswith(folder) and is_name:",
        "if name:",
        of_index("links_that_leave_the_folder_or_sort_it_are_never_requested"),
    ),
    Mutation(
        "source that follows a folder's redirect",
        READER,
        "if _folder_of(page) != self._real(url):",
        "if False:",
        of_index("a_subfolder_that_redirects_elsewhere_is_left_out_with_a_warning"),
    ),
    Mutation(
        "source whose subfolders reach private hosts",
        READER,
        "linked_from=self._real_base",
        "linked_from=None",
        of_index("a_subfolder_may_not_redirect_to_another_private_host"),
    ),
    Mutation(
        "source that goes round a loop",
        READER,
        "if self._contents.get(ancestor) == contents:",
        "if False:",
        of_index("a_link_back_to_a_folder_above_repeats_no_file"),
    ),
    Mutation(
        "source that takes a notice for an empty folder",
        READER,
        "if not (has_files or (not self._is_generated and (kept or has_parent))):",
        "if False:",
        of_index("a_maintenance_page_is_not_an_empty_folder"),
    ),
    Mutation(
        "source that trusts a row within its minute",
        READER,
        "if row and is_trusted else None",
        "if row else None",
        of_index("a_file_written_this_minute_is_always_asked_about"),
    ),
    Mutation(
        "source that trusts a changed row",
        ROWS,
        "listed.index_row == stored.index_row and ",
        "",
        of_index("in_a_large_index_a_row_spares_the_request_until_its_file_changes"),
    ),
    Mutation(
        "source whose links reach private hosts",
        "ingest/sources/web/links.py",
        "portal=self._portal",
        "portal=None",
        within("e2e/test_web.py", "a_page_s_link_cannot_reach_another_private_host"),
    ),
    Mutation(
        "source that skips a template's lost file",
        TEMPLATE,
        "elif not stored.is_published(listed[0].id):",
        "else:",
        within(
            "e2e/test_web.py", "a_template_s_names_are_partitions_and_a_lost_file_is_not_skipped"
        ),
    ),
    Mutation(
        "source content with an empty template",
        TEMPLATE,
        "if all(unit.skip == _ABSENT for unit in units):",
        "if False:",
        within("sources/test_template.py", "a_template_with_no_file_at_all_fails"),
    ),
    Mutation(
        "API source that takes a repeated page",
        TALLY,
        "if self.has_seen(page):",
        "if False:",
        of_api("a_repeated_page_is_never_published"),
    ),
    Mutation(
        "API source blind to a changing total",
        TALLY,
        "if number != first and key not in self._of_one_page:",
        "if False:",
        of_api("a_total_that_changes_or_is_not_met_is_never_published"),
    ),
    Mutation(
        "API source that stops short of its total",
        TALLY,
        "if self.totals and not self.is_complete:",
        "if False:",
        of_api("an_empty_page_in_the_middle_is_not_the_end"),
    ),
    Mutation(
        "API source blind to a row that slips",
        TALLY,
        "if not _ID_KEYS.isdisjoint(row) and row in before:",
        "if False:",
        of_api("a_row_that_slips_into_the_next_page_is_noticed"),
    ),
    Mutation(
        "API source that trusts its last offset",
        WALKS,
        "if self.tally.rows < 2 or self.tally.totals:",
        "if True:",
        of_api(
            "an_offset_that_counts_pages_is_noticed", "an_empty_page_in_the_middle_is_not_the_end"
        ),
    ),
    Mutation(
        "API source that never tries page 0",
        WALKS,
        'if "{page}" in self._url:',
        "if False:",
        of_api("pages_that_count_from_zero_lose_none"),
    ),
    Mutation(
        "API source that takes a refusal for the end",
        WALKS,
        "was_short or error.status in (404, 416)",
        "True",
        of_api("a_limit_on_how_deep_one_may_go_is_not_the_end"),
    ),
    Mutation(
        "API source that keeps a limit the server caps",
        WALKS,
        "self._url = _LIMIT.sub(str(len(rows)), self._url)",
        "pass",
        of_api("demas_gives_every_row_whatever_its_offset_means"),
    ),
    Mutation(
        "API source that sends its key anywhere",
        "ingest/transfer/paging/fetcher.py",
        "self._keys.get(root_of(url), {})",
        "next(iter(self._keys.values()), {})",
        of_api("a_key_goes_to_its_own_host_and_no_other"),
    ),
]
