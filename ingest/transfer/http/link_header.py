"""The `Link` header. httpx misreads an address with a semicolon, and a rel of several words."""

import re

_LINK = re.compile(r"<([^>]*)>([^<]*)")
_REL = re.compile(r'\brel\s*=\s*("[^"]*"|[^\s,;]+)', re.IGNORECASE)


def links_in(header: str) -> dict[str, str]:
    """The first address of each relation, such as `next`."""
    return {
        relation: target
        for target, parameters in reversed(_LINK.findall(header))
        for text in _REL.findall(parameters)
        for relation in re.findall(r"[^\s\"']+", text.lower())
    }
