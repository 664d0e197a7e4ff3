"""What the `mcp` package raises, as a clause that names the remedy."""

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from pawl.links.child import LinkError


class Refused(LinkError):
    """The server has answered, and the connection is sound."""


class LoginNeeded(LinkError):
    def __init__(self, server: str, challenge: Challenge | None) -> None:
        super().__init__(f"needs a login. Run `pawl mcp auth {server}`")
        self.challenge = challenge


def explained(error: BaseException, server: str, status: int, *, connected: bool) -> LinkError:
    """`status` is that of the last HTTP error, or 0."""
    match error:
        case AuthorizationRequiredError():
            return LoginNeeded(server, error.challenge)
        case ConnectionClosedError():
            return LinkError("closed the connection")
        case SessionNotFoundError():
            return LinkError("has forgotten its session")
        case MCPError() | httpx2.HTTPStatusError() if status in (401, 403):
            return Refused(f"answered HTTP {status}. Check the key in its `headers`")
        case MCPError() | httpx2.HTTPStatusError() if status and not connected:
            return Refused(f"answered HTTP {status}. Check its `url`")
        case MCPError() if status >= 500:  # From a gateway, perhaps, behind which the call goes on.
            return LinkError(f"answered HTTP {status}")
        case MCPError():
            how = f"HTTP {status}" if status else "with an error"
            return Refused(f"answered {how}: {error.message[:2_000]}")
        case httpx2.TransportError() | OAuthError():
            return LinkError(f"cannot be reached: {str(error).rstrip('.') or type(error).__name__}. Check its `url`")
        case _:
            return LinkError(f"does not keep to the protocol: {' '.join(str(error).split())[:300]}")
