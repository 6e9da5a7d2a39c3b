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
        "body.proof or prove(",
        'body.proof or "length" or prove(',
        within(
            "transfer/test_attempt.py", "transfers_cut_at_random_bytes_never_yield_a_partial_file"
        ),
    ),
    Mutation(
        "a resume does not compare its overlap",
        "ingest/transfer/writer.py",
        "if not overlap.startswith(repeated):",
        "if False:",
        ["tests/transfer/test_ftp.py::TestResume::test_starts_over_when_the_remote_file_changed"],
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
        "ingest/transfer/http/transport.py",
        "(server.scheme, public_only),",
        "server.scheme,",
        within(
            "transfer/test_address_policy.py", "pooled_connection_does_not_get_around_the_guard"
        ),
    ),
]
