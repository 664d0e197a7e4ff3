"""From the base that a user gives to the addresses of requests."""

from urllib.parse import urlsplit


def join(base: str, path: str) -> str:
    """Keeps the base's own path and query."""
    stem, _, query = base.partition("?")
    url = stem.rstrip("/") + path
    return f"{url}{'&' if '?' in path else '?'}{query}" if query else url


def api_bases(base: str, *, version_first: bool) -> list[str]:
    """Where the API may be, likeliest first: people write a base both with and without its version."""
    segments = [segment for segment in urlsplit(base).path.split("/") if segment]
    if any(segment[0] == "v" and segment[1:2].isdigit() for segment in segments):
        return [base]
    versioned = join(base, "/v1")
    if not segments:
        return [versioned]
    return [versioned, base] if version_first else [base, versioned]


def shown(url: str) -> str:
    """Without the password and the query, either of which can be a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def host(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_loopback(url: str) -> bool:
    name = host(url)
    return name in ("localhost", "::1", "0.0.0.0", "::") or _octets(name)[:1] == [127]


def is_nearby(url: str) -> bool:
    """On this machine or on a private network."""
    match _octets(name := host(url)):
        case [10, *_] | [192, 168, *_]:
            return True
        case [172, second, *_]:
            return 16 <= second < 32
        case _:
            return is_loopback(url) or name.endswith((".local", ".lan")) or name == "host.docker.internal"


def _octets(name: str) -> list[int]:
    parts = name.split(".")
    return [int(part) for part in parts] if len(parts) == 4 and all(map(str.isdecimal, parts)) else []
