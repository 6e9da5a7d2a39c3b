from tests.mutations.mutation import Mutation, within

FILES = "ingest/sources/files.py"
URL = "ingest/sources/web/url.py"
MATCHING = "ingest/sources/matching.py"
PORTALS = "ingest/sources/portals/base.py"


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
        "ingest/pipeline/identity.py",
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
            "sources/test_datasus_absences.py",
            "one_warning_names_all_that_was_asked_for_and_is_absent",
        ),
    ),
]
