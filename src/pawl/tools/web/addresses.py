"""URLs in the one form that both the rules and libcurl see, and which addresses are private."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from pawl.core.errors import ToolFailure

MAX_URL = 8_000
PORTS = {"http": 80, "https": 443}
_NAT64 = ip_network("64:ff9b::/96")
# Clouds serve a machine's own data from these. Azure's is in a public range, and older releases of Python 3.11 take
# most of 192.0.0.0/24 for public.
_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))
_UNESCAPED = "%/:?@!$&'()*+,;=[]"


class Target(NamedTuple):
    url: str
    scheme: str
    host: str
    port: int


def target_of(url: str, base: str = "") -> Target:
    """Raises `ToolFailure`. The URL is built anew from its parts, so no parser can find another host in it."""
    try:
        url = urljoin(base, url.strip())
        parts = urlsplit(url if re.match(r"\w+://", url) else f"https://{url}")
        if parts.scheme not in PORTS:
            raise ValueError("only http and https can be fetched")
        if len(url) > MAX_URL:
            raise ValueError(f"it has over {MAX_URL:,} characters")
        if "@" in parts.netloc:
            raise ValueError("it holds a user's name or password")
        host, port = _host(parts.hostname or ""), parts.port or PORTS[parts.scheme]
    except ValueError as error:
        raise ToolFailure(f"Cannot fetch {url[:200]}: {error}. Give a URL like https://example.com/page.") from None
    origin = f"{parts.scheme}://{bracketed(host)}" + ("" if port == PORTS[parts.scheme] else f":{port}")
    path = re.sub("(?i)%2e", ".", quote(parts.path, _UNESCAPED))
    query = f"?{quote(parts.query, _UNESCAPED)}" if parts.query else ""
    if "/." in path:  # Resolves `.` and `..`. The first dot keeps a path that begins with `//` from naming a host.
        path = urlsplit(urljoin(origin, f"/.{path}")).path
    return Target(f"{origin}{path or '/'}{query}", parts.scheme, host, port)


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def is_private(host: str) -> bool:
    """Whether an address is anything but public. Of a name, only `localhost` can be told without looking it up."""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address.is_site_local:
            return True
        else:
            address = address.ipv4_mapped or address.sixtofour or address
    if any(address in network for network in _INTERNAL):
        return True
    return not address.is_global or address.is_multicast or address.is_reserved


def look_up(host: str) -> list[str]:
    """Blocks. Empty if the name is unknown."""
    if host.endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    with suppress(OSError):
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(address[0]) for *_, address in found))
    return []


def _host(name: str) -> str:
    if ":" in name and "%" not in name:
        return str(IPv6Address(name))
    name = name.encode("idna").decode().removesuffix(".")
    if not re.fullmatch(r"[\w.-]+", name):
        raise ValueError("it has no valid host")
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(name))  # Such as 0x7f.1 or 2130706433.
    return name
