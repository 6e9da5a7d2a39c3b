from tests.mutations.mutation import Mutation, within

MUTATIONS = [
    Mutation(
        "write to the final name, with no rename",
        "ingest/transfer/writer.py",
        'directory / f".{self._final.name}.{directory.name}.part"',
        "self._final",
        within(
            "transfer/test_attempt.py",
            "file_has_its_name_only_once_it_is_complete",
            "ftp_keeps_its_directory_and_http_does_not",
            "transfers_cut_at_random_bytes_never_yield_a_partial_file",
        ),
    ),
    Mutation(
        "no size check",
        "ingest/transfer/writer.py",
        "if expected is None or received == expected:",
        "if True:",
        within(
            "transfer/test_attempt.py",
            "retry_gets_the_full_content",
            "transfers_cut_at_random_bytes_never_yield_a_partial_file",
        ),
    ),
    Mutation(
        "a failed attempt keeps its directory",
        "ingest/transfer/attempt.py",
        "if directory and not resumable:",
        "if False:",
        within(
            "transfer/test_attempt.py",
            "mid_stream_failure_leaves_no_file_and_no_part",
            "http_error_leaves_no_file",
            "origin_chosen_name_does_not_leak_between_attempts",
        ),
    ),
    Mutation(
        "a body with no length needs no proof",
        "ingest/transfer/attempt.py",
        "Proven(body.proof, body.warnings) if body.proof else prover.prove()",
        'Proven(body.proof or "length")',
        within(
            "transfer/test_attempt.py", "transfers_cut_at_random_bytes_never_yield_a_partial_file"
        ),
    ),
    Mutation(
        "a resume does not compare its overlap",
        "ingest/transfer/writer.py",
        "if not overlap.startswith(repeated):",
        "if False:",
        [
            "tests/transfer/ftp/test_transport.py::TestResume::test_starts_over_when_the_remote_file_changed"
        ],
    ),
    Mutation(
        "the sweep takes any name",
        "ingest/transfer/scratch.py",
        "self._directories(ATTEMPT_NAME)",
        'self._directories("[^.].*")',
        within("transfer/test_scratch.py", "only_8_hex_names_are_swept"),
    ),
    Mutation(
        "guarded and unguarded requests share connections",
        "ingest/transfer/http/client.py",
        "(server.scheme, public_only),",
        "server.scheme,",
        within(
            "transfer/test_address_policy.py", "pooled_connection_does_not_get_around_the_guard"
        ),
    ),
    Mutation(
        "a closing chunk is proof",
        "ingest/transfer/http/transport.py",
        'None if size is None else "length"',
        '"length" if size or "Transfer-Encoding" in response.headers else None',
        within("transfer/test_proof.py", "closing_chunk_is_no_proof"),
    ),
    Mutation(
        "a file shorter than the portal's size raises no doubt",
        "ingest/transfer/proof.py",
        "if listed and listed > self._writer.size:",
        "if False:",
        within(
            "transfer/test_proof.py", "same_cut_each_time_is_refused_until_shrinking_is_accepted"
        ),
    ),
    Mutation(
        "a short last row raises no doubt",
        "ingest/transfer/proof.py",
        'if ending == "short-row":',
        "if False:",
        within(
            "transfer/test_proof.py", "same_cut_each_time_is_refused_until_shrinking_is_accepted"
        ),
    ),
    Mutation(
        "the datastore's row count is not compared",
        "ingest/transfer/proof.py",
        "if rows < expected:",
        "if False:",
        within(
            "transfer/test_proof.py", "same_cut_each_time_is_refused_until_shrinking_is_accepted"
        ),
    ),
    Mutation(
        "a format that shows a cut is not believed",
        "ingest/transfer/proof.py",
        'if ending == "cut":',
        "if False:",
        within("transfer/test_proof.py", "accepting_shrinking_does_not_waive_proof"),
    ),
    Mutation(
        "a second download is not compared",
        "ingest/transfer/proof.py",
        "if digest.hexdigest() == self._writer.sha256:",
        "if True:",
        within("transfer/test_proof.py", "accepting_shrinking_does_not_waive_proof"),
    ),
    Mutation(
        "a cut header passes for a table",
        "ingest/formats/text_rows.py",
        "(count == 1 and not",
        "(False and not",
        within("formats/test_text_rows.py", "text_that_stops_within_a_row_ends_short"),
    ),
    Mutation(
        "one page of many is taken",
        "ingest/transfer/http/transport.py",
        "& set(re.findall(",
        "& set() & set(re.findall(",
        within("transfer/test_proof.py", "one_page_of_many_fails_at_once"),
    ),
    Mutation(
        "an encoding may unpack without limit",
        "ingest/transfer/http/content.py",
        "if unpacked > (limit",
        "if 0 > (limit",
        within("transfer/test_proof.py", "encoding_that_unpacks_past_the_limit_fails_at_once"),
    ),
    Mutation(
        "a 226 that admits to a short listing is believed",
        "ingest/transfer/ftp/transport.py",
        "_demand_whole_listing(session.finish())",
        "session.finish()",
        within("transfer/ftp/test_transport.py", "226_that_admits_to_a_short_listing_is_an_error"),
    ),
    Mutation(
        "an FTP link to a folder is taken for a file",
        "ingest/transfer/ftp/transport.py",
        "is_folder=answer.code // 100 == 2",
        "is_folder=False",
        within("transfer/ftp/test_transport.py", "link_is_listed_as_what_it_leads_to"),
    ),
    Mutation(
        "an FTP file is not watched for a change",
        "ingest/transfer/ftp/transport.py",
        "if (after or self._facts(file.url, context)) != before:",
        "if False:",
        within(
            "transfer/ftp/test_transport.py", "file_that_changes_during_the_transfer_is_not_kept"
        ),
    ),
    Mutation(
        "a DBC fetched in two commands is not checked",
        "ingest/transfer/attempt.py",
        "if body.needs_checksum:",
        "if False:",
        within(
            "transfer/ftp/test_checksum.py", "file_rewritten_during_the_transfer_is_never_spliced"
        ),
    ),
    Mutation(
        "a DBC with no checksum proves itself",
        "ingest/mirror/download_checks.py",
        " and not records.findings",
        "",
        within(
            "transfer/ftp/test_checksum.py", "file_rewritten_during_the_transfer_is_never_spliced"
        ),
    ),
    Mutation(
        "a resume forgets that its first bytes were not watched",
        "ingest/transfer/ftp/transport.py",
        "resume.version if start else version",
        "version",
        within("transfer/ftp/test_checksum.py", "file_rewritten_before_a_resume_is_never_spliced"),
    ),
    Mutation(
        "a partial DBC is resumed for a newer listing",
        "ingest/transfer/ftp/transport.py",
        "{file.size} {file.stamp}",
        "{file.size}",
        within("transfer/ftp/test_checksum.py", "partial_is_not_resumed_for_a_newer_listing"),
    ),
    Mutation(
        "an HTTP resume trusts the server to obey If-Range",
        "ingest/transfer/http/resume.py",
        "response.headers.get(name) == first.headers[name]",
        "True",
        within("transfer/http/test_resume.py", "file_replaced_after_the_cut_is_never_spliced"),
    ),
    Mutation(
        "an HTTP resume follows a redirect to another file",
        "ingest/transfer/http/resume.py",
        "response.url.path == first.url.path",
        "True",
        within(
            "transfer/http/test_resume.py",
            "redirect_that_now_leads_to_another_file_is_never_spliced",
        ),
    ),
    Mutation(
        "an HTTP resume takes any range",
        "ingest/transfer/http/resume.py",
        " and int(span[1]) == start",
        "",
        within(
            "transfer/http/test_resume.py", "any_other_answer_costs_the_attempt_and_not_the_file"
        ),
    ),
    Mutation(
        "an HTTP resume takes a weak ETag",
        "ingest/transfer/http/resume.py",
        "(?!W/)",
        "",
        within("transfer/http/test_resume.py", "reply_that_cannot_be_named_again_is_not_resumed"),
    ),
    Mutation(
        "an HTTP resume needs no progress",
        "ingest/transfer/http/resume.py",
        "not has_advanced or ",
        "",
        within("transfer/http/test_resume.py", "resuming_stops_when_progress_does"),
    ),
    Mutation(
        "old ciphers are allowed for every host",
        "ingest/transfer/tls.py",
        "if is_legacy:",
        "if True:",
        within(
            "transfer/test_environment.py", "old_ciphers_are_named_and_allowed_for_that_host_only"
        ),
    ),
    Mutation(
        "a deleted scratch folder is not made again",
        "ingest/transfer/scratch.py",
        "os.path.samestat(os.fstat(held), self._folder.stat())",
        "True",
        within("transfer/test_scratch.py", "deleted_scratch_folder_is_made_again_and_still_owned"),
    ),
    Mutation(
        "a page with fewer rows than its total count is published",
        "ingest/transfer/attempt.py",
        "_refuse_one_page(writer.path, body, checks)",
        "pass",
        within("transfer/test_proof.py", "fewer_rows_than_the_total_count_are_one_page"),
    ),
]
