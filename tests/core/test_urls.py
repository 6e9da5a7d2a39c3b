import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.core.urls import normalise, origin_of, secrets_in, without_signature, without_signatures

SIGNATURES = [
    "md5=_e4Nc3iduzkWRm01TBBNYw&expires=2147483647",
    "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=K%2F1&X-Amz-Date=2&X-Amz-Signature=s3cr3t",
    "AWSAccessKeyId=K&Expires=60&Signature=s3cr3t&x-amz-security-token=s3cr3t",
    "X-Goog-Credential=K&X-Goog-Signature=s3cr3t",
    "Policy=e30&Signature=s3cr3t&Key-Pair-Id=K",
    "sv=2022-11-02&ss=b&srt=o&sp=r&se=2026-01-01T00%3A00Z&spr=https&sig=s3cr3t%3D",
    "se=2026-01-01&sig=s3cr3t",
    "Expires=1767225600",
    "token=s3cr3t",
    "access_token=s3cr3t",
    *(
        f"{name}=s3cr3t"
        for name in ("password", "Senha", "rlkey", "$$app_token", "%24%24app_token")
    ),
    *(f"{name}=s3cr3t" for name in ("private_token", "client_secret", "subscription-key", "pwd")),
    *(f"{name}=s3cr3t" for name in ("PHPSESSID", "resourcekey", "user_key", "access_key_id")),
]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("https://h/São Paulo.csv", "https://h/S%C3%A3o%20Paulo.csv"),
        ("https://h/s%c3%a3o%7E.csv", "HTTPS://H:443/s%C3%A3o~.csv#top"),
        ("ftps://h:21/x", "ftps://h/x"),
        ("ftp://h/a #1?.csv", "ftp://h/a%20%231%3F.csv"),
        ("http://h", "http://h:80/"),
        ("http://h/a/./b/../c.csv", "http://h/a/c.csv"),
        ("http://h/get?uf=SP&q=a+b", "http://h/get?q=a%20b&uf=SP&"),
    ],
)
def test_two_ways_to_write_one_url_have_one_form(one, other):
    assert normalise(one) == normalise(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a.csv", "A.csv"),
        ("get?id=1", "get?id=2"),
        ("get?id=1&sig=abc", "get?id=2&sig=abc"),
        ("a%2Fb.csv", "a/b.csv"),
        ("get?q=a%26b=c", "get?q=a&b=c"),
        ("get?c=1&c=2", "get?c=2&c=1"),
        ("a.csv?sig=SP", "a.csv?sig=RJ"),
        ("a.csv?se=12&sig=abc", "a.csv?se=13&sig=abc"),
        ("a.csv?expires=2024", "a.csv?expires=2025"),
        ("a.csv?versionId=1&Signature=x", "a.csv?versionId=2&Signature=x"),
        ("download.php?token=a", "download.php?token=b"),
        ("a.csv?md5=1", "a.csv?md5=2"),
        ("get?hash=a&expires=2147483647", "get?hash=b&expires=2147483647"),
        ("?token=a", "?token=b"),
        ("a.csv?key=a", "a.csv?key=b"),
    ],
)
def test_two_different_files_stay_apart(one, other):
    assert normalise(f"https://h.example/{one}") != normalise(f"https://h.example/{other}")


@pytest.mark.parametrize("signature", SIGNATURES)
def test_a_signature_is_taken_out_and_nothing_else(signature):
    assert without_signature(f"https://h/a b.csv?{signature}") == "https://h/a b.csv"
    assert without_signature(f"https://h/a.csv?z=%7e&{signature}&a") == "https://h/a.csv?z=%7e&a"
    message = f"Cannot read 'https://h/a.csv?{signature}': 403. See https://h/?q=1."
    assert without_signatures(message) == "Cannot read 'https://h/a.csv': 403. See https://h/?q=1."


@pytest.mark.parametrize(
    "start", ["https://h/get", "api+http://h/v1", "links+http://h/", "demas:a/b"]
)
@pytest.mark.parametrize("name", ["token", "key", "Chave", "jwt", "x-user_2_token"])
def test_a_key_that_may_name_a_file_leaves_only_a_fingerprint(start, name):
    url = f"{start}?{name}=s3cr3t%2F&uf=AC"
    shown = without_signature(url)
    assert re.fullmatch(rf"{re.escape(start)}\?{name}=~\w{{12}}&uf=AC", shown)
    assert (without_signature(shown), normalise(shown)) == (shown, normalise(url))
    assert without_signatures(f"{url}: it failed.") == f"{shown}: it failed."
    assert (secrets_in(url), secrets_in(shown)) == (["s3cr3t/"], [])


@pytest.mark.parametrize("query", ["key=2024/cases.csv", "sort_key=uf", "keyword=a", "passo=2"])
def test_a_parameter_that_only_resembles_a_secret_is_kept(query):
    assert without_signature(f"https://h/get?{query}#top") == f"https://h/get?{query}#top"


def test_a_password_before_the_host_is_taken_out():
    assert without_signatures("No ftp://ana:s3cr3t@h/a or sftp://ana@h/a") == (
        "No ftp://h/a or sftp://ana@h/a"
    )


@given(st.sampled_from(["http://h/", "ftp://h/", "file:///", ""]), st.text("a/.%2?&=#+ é[:"))
def test_normalising_twice_changes_nothing(start, rest):
    once = normalise(start + rest)
    assert normalise(once) == once


def test_each_host_of_a_plugin_s_scheme_has_its_own_connection_limit():
    assert origin_of("sftp://one/a") == origin_of("sftp://ONE/b") != origin_of("sftp://two/a")


@pytest.mark.parametrize(
    "start", ["https://h", "api+http://h", "links+http://h", "webdav+http://h"]
)
@pytest.mark.parametrize(
    ("path", "secret"),
    [
        ("/index.php/s/{}/download", "AbcdEfghijKLmno"),
        ("/public.php/dav/files/{}/a.csv", "mine"),
        ("/v1/key/{}/cases.csv", "s3cr3t"),
        ("/v1/API-Key/{}", "open"),
        ("/token={}/a.csv", "0a1b2c3d"),
        ("/api/webhooks/12/{}/a.csv", "Zm9vYmFy_YmF6cXV4"),
        ("/get/{}", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln"),
        ("/file/{}/a.csv", "bot12:" + "Ab3" * 12),
    ],
)
def test_a_secret_in_a_path_leaves_only_a_fingerprint(start, path, secret):
    url = start + path.format(secret)
    shown = without_signature(url)
    assert re.fullmatch(re.escape(start + path).replace(r"\{\}", r"~\w{12}"), shown)
    assert (without_signature(shown), normalise(shown)) == (shown, normalise(url))
    assert normalise(url) != normalise(start + path.format(f"{secret}2"))
    assert without_signatures(f"'{url}' and {url}: failed.") == f"'{shown}' and {shown}: failed."


@pytest.mark.parametrize(
    "url",
    [
        "https://h/key/indicators/a.csv",
        "https://h/chave/2024-01/token/Cases2024.CSV",
        "https://h/s/dados-abertos/a.csv",
        "https://h/dataset/4d5e5d44-58a8-4d67-b8aa-4ef1e4b00a1c/a.csv",
        "ftp://h/key/s3cr3t/a.csv",
    ],
)
def test_a_path_that_only_resembles_a_secret_is_kept(url):
    assert without_signature(url) == normalise(url) == url


def test_a_java_session_is_no_part_of_a_file_s_address():
    assert normalise("https://h/a.csv;jsessionid=0A1B.node1?v=2") == "https://h/a.csv?v=2"


def test_a_guess_at_a_short_key_costs_a_slow_hash():
    slow = hashlib.scrypt(b"hunter22", salt=b"ingest", n=4096, r=8, p=1, dklen=6).hex()
    assert without_signature("https://h/get?key=hunter22") == f"https://h/get?key=~{slow}"


@pytest.mark.parametrize(
    "pair", ["ticket={}", "sid={}", "auth[token]={}", "url=https%3A%2F%2Fo%2Fa.csv%3Fpwd%3D{}"]
)
def test_a_long_key_or_one_in_an_inner_address_is_not_shown(pair):
    shown = without_signature("https://h/get?session=2023&" + pair.format("s3cr3t" * 3))
    assert ("s3cr3t" in shown, "session=2023" in shown) == (False, True)
    assert without_signature(shown) == shown
