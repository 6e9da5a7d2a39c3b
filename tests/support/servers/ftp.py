"""vsftpd and Pure-FTPd. Both must be started by root, and serve as an unprivileged user."""

import os
import subprocess

import trustme

from tests.support.servers.program import ServerProgram, skip_unless

# Of the password "dummy". The hash that pure-pw would make takes seconds to check.
_DUMMY_HASH = "$5$tests$RyO5MNOdhKbGS9/0qDv9ugFWccVGii0/FqkDdm3Azx0"


class Vsftpd(ServerProgram):
    """Anonymous, over FTPS only. `authority` is the file of the certificate that signed its own."""

    program, scheme = "vsftpd", "ftps"

    def arguments(self):
        skip_unless(os.geteuid() == 0, "root")
        authority, self.authority = trustme.CA(), self.home / "authority.pem"
        authority.cert_pem.write_to_path(self.authority)
        own = authority.issue_cert("127.0.0.1", "localhost")
        own.private_key_and_cert_chain_pem.write_to_path(self.home / "server.pem")
        (self.home / "empty").mkdir()
        settings = {
            "listen": "YES",
            "listen_address": "127.0.0.1",
            "listen_port": self.port,
            "background": "NO",
            "anonymous_enable": "YES",
            "anon_root": self.folder,
            "ftp_username": "daemon",  # It enters the user's home, and `nobody` has none.
            "secure_chroot_dir": self.home / "empty",
            "ssl_enable": "YES",
            "allow_anon_ssl": "YES",
            "force_anon_logins_ssl": "YES",
            "force_anon_data_ssl": "YES",
            "require_ssl_reuse": "YES",
            "rsa_cert_file": self.home / "server.pem",
        }
        config = self.home / "vsftpd.conf"
        config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        return [config]


class PureFtpd(ServerProgram):
    """It lists at most `listing_limit` entries. `netrc` is the file that holds its login."""

    program, scheme = "pure-ftpd", "ftp"

    def __init__(self, listing_limit=10_000):
        super().__init__()
        self.listing_limit = listing_limit

    def arguments(self):
        skip_unless(os.geteuid() == 0, "root")
        # Its anonymous login needs a system account, so it gets a virtual user.
        self.netrc = self.home / "netrc"
        self.netrc.write_text("machine 127.0.0.1 login tester password dummy\n")
        users = self.home / "users.pdb"
        line = f"tester:{_DUMMY_HASH}:65534:65534::{self.folder}/./{':' * 12}\n"
        (self.home / "users").write_text(line)
        subprocess.run(["pure-pw", "mkdb", users, "-f", self.home / "users"], check=True)
        return [
            *("--bind", f"127.0.0.1,{self.port}", "--pidfile", self.home / "pid"),
            *("--login", f"puredb:{users}", "--noanonymous", "--dontresolve"),
            *("--limitrecursion", f"{self.listing_limit}:5", "--syslogfacility", "none"),
        ]
