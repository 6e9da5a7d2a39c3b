"""SFTP, on OpenSSH."""

import sys
from contextlib import closing
from functools import partial

import pytest

from ingest.core.errors import PermanentError, TransientError
from ingest.core.interfaces import UnlimitedSlots
from ingest.core.model import AddressPolicy, RemoteFile
from ingest.core.settings import Settings
from ingest.testing.sources import SourceContract
from ingest.testing.transports import ServedFolder, TransportContract
from ingest.transfer.network import Network
from tests.sources.test_contract import in_folder
from tests.support.fleet import ingest
from tests.support.origins.base import LONG_AGO, Fault, put
from tests.support.origins.relay import Relay, cut_once_read
from tests.support.servers.ssh import OpenSsh, new_key, read_in_turn
from tests.transfer.rig import CONTENT

ANYWHERE = AddressPolicy()
API_JOB = AddressPolicy(public_only=True, allowed_hosts=("127.0.0.1",))


@pytest.fixture
def server(monkeypatch):
    with OpenSsh() as server, Relay("sftp", server.port, server.folder) as server.relay:
        server.trust(server.relay.port)
        monkeypatch.setenv("HOME", str(server.home))
        server.folder_url = f"{server.relay.url}{server.folder}"
        yield server


def size_at(url, policy=ANYWHERE):
    with closing(Network(Settings(), UnlimitedSlots())) as network:
        return network.stat(RemoteFile(url=url, name="a.csv"), policy).size


@pytest.fixture
def url(server):
    put(server.folder, "a.csv", b"n\n1\n")
    return f"{server.folder_url}/a.csv"


class TestTransport(TransportContract):
    @pytest.fixture
    def origin(self, server):
        def cut(_, size):
            server.relay.script("", Fault(cut=size))

        return ServedFolder(server.folder_url, partial(put, server.folder), cut)

    def test_file_rewritten_in_place_is_not_spliced(self, origin, downloader):
        def rewrite(received, _):
            if received:
                origin.put("a.bin", b"n" * 5_000_000, 2)

        origin.put("a.bin", b"o" * 5_000_000, 1)
        with pytest.raises(TransientError, match="changed while it was being read"):
            downloader.download(origin.file("a.bin"), rewrite)


class TestSource(SourceContract):
    @pytest.fixture
    def origin(self, server):
        fail = partial(server.relay.script, "", *[Fault(cut=0)] * 20)
        return in_folder(f"{server.folder_url}/pub/", server.folder / "pub", fail=fail)


def test_folder_is_mirrored_as_a_named_user_and_only_what_changed(server, url, tmp_path):
    put(server.folder, "b.csv", b"n\n2\n")
    (server.folder / "latest").symlink_to(server.folder)
    source = f"{server.folder_url}/*.csv".replace("//", f"//{server.user}@")
    run = ("run", source, "--to", tmp_path / "lake", "--json")
    assert ingest(*run, status=0).json["counts"]["published"] == 2
    put(server.folder, "b.csv", b"n\n3\n", mtime=1_700_000_009)
    files = ingest(*run, status=0).files
    assert (files["a.csv"]["attempts"], files["b.csv"]["state"]) == (0, "published")


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_cut_download_resumes_unless_the_file_has_changed(server, rig, monkeypatch, is_rewritten):
    url, starts = f"{server.folder_url}/a.bin", []
    put(server.folder, "a.bin", CONTENT)
    read_in_turn(monkeypatch)
    fault, progress = cut_once_read(200_000, 150_000)
    server.relay.script("", fault)
    with pytest.raises(TransientError):
        rig.fetch(url, progress=progress)
    content = b"?" + CONTENT[1:] if is_rewritten else CONTENT
    put(server.folder, "a.bin", content, LONG_AGO + is_rewritten)
    assert rig.download(url, progress=lambda size, _: starts.append(size)) == content
    assert starts[0] == 0 if is_rewritten else starts[0] > 150_000


def test_unknown_host_key_is_refused_with_the_command_that_trusts_it(server, url):
    (server.home / ".ssh" / "known_hosts").unlink()
    with pytest.raises(PermanentError, match=r"is not known. It is SHA256:.*ssh-keyscan -p"):
        size_at(url)


def test_changed_host_key_is_refused(server, url):
    other = new_key(server.home / "other")
    (server.home / ".ssh" / "known_hosts").write_text(f"[127.0.0.1]:{server.relay.port} {other}")
    with pytest.raises(PermanentError, match="has changed"):
        size_at(url)


def test_refused_login_fails_for_good_and_the_ssh_config_can_name_the_key(server, url):
    (server.home / ".ssh" / "id_ed25519").rename(server.home / "key")
    with pytest.raises(PermanentError, match="refused the login"):
        size_at(url)
    config = f"Host data\n HostName 127.0.0.1\n Port {server.port}\n IdentityFile ~/key\n"
    (server.home / ".ssh" / "config").write_text(config)
    assert size_at(f"sftp://data{server.folder}/a.csv") == 4


def test_api_job_cannot_use_the_workers_keys(server, url, monkeypatch):
    assert size_at(url) == 4
    with pytest.raises(PermanentError, match="never uses the worker's SSH keys"):
        size_at(url, API_JOB)
    netrc = put(server.home, "netrc", f"machine 127.0.0.1 login {server.user} password x".encode())
    monkeypatch.setenv("NETRC", str(netrc))
    with pytest.raises(PermanentError, match="refused the login"):
        size_at(url, API_JOB)
    with pytest.raises(PermanentError, match="private address"):
        size_at(url, AddressPolicy(public_only=True))


@pytest.mark.parametrize("fault", ["cut", "stall"])
@pytest.mark.parametrize("after", [0, 1300, 1750, 2500])
def test_break_while_logging_in_is_tried_again(server, url, monkeypatch, fault, after):
    monkeypatch.setenv("INGEST_READ_TIMEOUT", "0.5")
    server.relay.script("", Fault(**{fault: after}))
    with pytest.raises(TransientError):
        size_at(url)


def test_missing_extra_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "paramiko", None)
    monkeypatch.delitem(sys.modules, "ingest.transfer.sftp.login", raising=False)
    with pytest.raises(PermanentError, match=r"pip install .*paramiko"):
        size_at("sftp://127.0.0.1:9/a.csv")
