from tests.mutations.mutation import Mutation, within

COMPLETENESS = "ingest/formats/completeness.py"
DISCOVERY = "ingest/formats/discovery.py"
ZIP = "ingest/formats/containers/zip_archive.py"
TAR = "ingest/formats/containers/tar.py"
COMPRESSION = "ingest/formats/containers/compression.py"


def of(file, *names):
    return within(f"formats/{file}.py", *names)


MUTATIONS = [
    Mutation(
        "format: ZIP that takes an inner archive's end",
        ZIP,
        "        self._check_start()\n",
        "",
        of("test_completeness", "the_end_of_an_inner_file_is_not_taken_for_the_outer_ones"),
    ),
    Mutation(
        "format: a stream's end as proof",
        COMPLETENESS,
        '"unknown" if is_compressed and ending == "mid-line" else ending',
        '"whole" if is_compressed else ending',
        of("test_completeness", "the_end_of_a_compressed_stream_is_no_proof"),
    ),
    Mutation(
        "format: stream that may stop early",
        COMPRESSION,
        "    if not stream.eof:\n",
        "    if False:\n",
        of(
            "containers/test_compression",
            "joined_streams_are_all_read_and_a_cut_in_the_second_is_refused",
        ),
    ),
    Mutation(
        "format: stream that unpacks without limit",
        COMPRESSION,
        "meter.reach(size)",
        "pass",
        of("test_limits", "every_container_stops_at_the_allowance"),
    ),
    Mutation(
        "format: tar without its end mark",
        TAR,
        "        _check_end(path, archive.offset)\n",
        "",
        of(
            "containers/test_tar",
            "a_cut_is_refused_even_between_two_members",
            "a_damaged_header_is_not_taken_for_the_end",
        ),
    ),
    Mutation(
        "format: skipped member that is not checked",
        DISCOVERY,
        "drain(member.chunks())",
        "pass",
        of("test_discovery", "damage_that_disguises_a_table_fails_the_whole_archive"),
    ),
    Mutation(
        "format: a doubt that is written",
        "ingest/formats/api.py",
        "if found and not accept:",
        "if False:",
        of("test_findings", "a_doubt_writes_nothing_unless_it_is_accepted"),
    ),
    Mutation(
        "format: nested keys that stay",
        "ingest/formats/columns/dropping.py",
        "return text if kept == value else to_text(kept)",
        "return text",
        of("columns/test_dropping", "a_key_is_dropped_at_any_depth"),
    ),
    Mutation(
        "format: parts set aside by their names alone",
        "ingest/formats/aside/repeats.py",
        "parts = [at for at in shared if shared[at] == rows[at]]",
        "parts = list(shared)",
        of("test_aside", "what_looks_repeated_but_differs_is_a_doubt_and_stays"),
    ),
]
