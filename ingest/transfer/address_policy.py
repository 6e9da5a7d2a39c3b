"""The address guard. A name is resolved once, and only the addresses that passed are used."""

import socket
from ipaddress import IPv6Address, ip_address, ip_network

from ingest.core.errors import PermanentError
from ingest.core.model import AddressPolicy
from ingest.core.urls import Server, bracketed

_NAT64 = ip_network("64:ff9b::/96")
# `is_global` passes these: protocol assignments (before Python 3.11.10), and Azure's host agent.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(str(ip_address(address.packed[-4:])))
        if embedded := address.ipv4_mapped or address.sixtofour:
            return is_public(str(embedded))
        if address.is_site_local:
            return False
    special = address.is_multicast or address.is_reserved
    return address.is_global and not special and not any(address in net for net in _NOT_PUBLIC)


def must_be_public(server: Server, policy: AddressPolicy) -> bool:
    """Whether this server may be reached only at a public address."""
    spellings = {server.host, bracketed(server.host), str(server)}
    return policy.public_only and spellings.isdisjoint(map(str.lower, policy.allowed_hosts))


def resolve(server: Server, public_only: bool) -> list[str]:
    """The addresses to try, in order. OSError if the name has none."""
    found = socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if public_only:
        addresses = list(filter(is_public, addresses))
        if not addresses:
            raise PermanentError(
                f"{server} is a private address, which API jobs and portal links may not reach. "
                "To allow it, add it to INGEST_ALLOWED_HOSTS."
            )
    return addresses
