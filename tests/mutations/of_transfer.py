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
        "a body with no length needs no proof",
        "ingest/transfer/attempt.py",
        "Proven(body.proof) if body.proof else prover.prove()",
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
        "a short last row raises no doubt",
        "ingest/transfer/proof.py",
        'if ending == "short-row":',
        "if False:",
        within("transfer/test_proof.py", "a_file_that_shows_its_cut_is_never_kept"),
    ),
    Mutation(
        "a second download is not compared",
        "ingest/transfer/proof.py",
        "if digest.hexdigest() == self._writer.sha256:",
        "if True:",
        within("transfer/test_proof.py", "accepting_shrinking_does_not_waive_proof"),
    ),
    Mutation(
        "a file that is still being uploaded is taken",
        "ingest/transfer/stillness.py",
        "if now == first or found.size is None:",
        "if True:",
        within("transfer/test_stillness.py", "a_file_that_grows_is_fetched_again_once_it_is_still"),
    ),
]
