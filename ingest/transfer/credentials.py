"""The passwords of origins, from the worker's .netrc."""

import netrc
import os
from pathlib import Path

from ingest.core.errors import PermanentError


def login_for(host: str) -> tuple[str, str] | None:
    """The host's own entry in .netrc. `default` is ignored: it would go to any linked host."""
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    try:
        machines = netrc.netrc(path).hosts
    except FileNotFoundError:
        return None
    except (OSError, UnicodeError, netrc.NetrcParseError):
        # The parser's own message quotes the file, passwords included.
        raise PermanentError(
            f"{path} cannot be read. Each entry must be: machine HOST login NAME password SECRET."
        ) from None
    for machine, (login, _, password) in machines.items():
        if machine.lower() == host and machine != "default":
            return login, password
    return None
