"""OpenSSH's server, for SFTP."""

import getpass
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.servers.program import ServerProgram

_CONFIG = """
ListenAddress {address}
HostKey {home}/host_key
PidFile none
AuthorizedKeysFile {home}/.ssh/id_ed25519.pub
StrictModes no
UsePAM no
PasswordAuthentication no
MaxStartups 100
Subsystem sftp internal-sftp
ForceCommand internal-sftp -R
"""


def new_key(path):
    """Returns its public half."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class OpenSsh(ServerProgram):
    """A client whose HOME is `home` knows this server's key, and has a key that logs in."""

    program, scheme = "sshd", "sftp"
    user = getpass.getuser()

    def __init__(self):
        super().__init__()
        self.program = shutil.which("sshd")  # It insists on its full path.

    def arguments(self):
        (self.home / ".ssh").mkdir()
        new_key(self.home / ".ssh" / "id_ed25519")
        self._host_key = new_key(self.home / "host_key")
        self.trust(self.port)
        (self.home / "sshd.conf").write_text(_CONFIG.format(**vars(self)))
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        return ["-D", "-e", "-f", self.home / "sshd.conf"]

    def trust(self, port):
        """Make the key known for another port too, such as that of a relay."""
        with (self.home / ".ssh" / "known_hosts").open("a") as file:
            file.write(f"[127.0.0.1]:{port} {self._host_key}")


def read_in_turn(monkeypatch):
    """paramiko may ask for a block again behind those still to come, which a cut then loses."""
    monkeypatch.setattr("ingest.transfer.sftp.transport._WINDOW_BYTES", 32 * 1024)
