"""Logging in to a server, with a person at a browser."""

import subprocess
import sys
from collections.abc import Callable, Mapping

from mcp.client.oauth import Challenge, OAuthError, PreRegistrationRequiredError, UserAuth, authorize_in_browser

from pawl.links.child import LinkError
from pawl.links.mcp.failures import LoginNeeded
from pawl.links.mcp.listing import Address
from pawl.links.mcp.oauth import stored_login
from pawl.links.mcp.server import Server


async def log_in(address: Address, env: Mapping[str, str], tell: Callable[[str], None]) -> None:
    """`tell` gets the address of the page to open. Raises `LinkError`."""
    server = Server(address, env)
    try:
        refusal = await server.reach()  # It may say where to log in, and for which scopes.
    finally:
        await server.close()

    async def open_page(url: str) -> None:
        tell(url)
        # Not `webbrowser.open` here, which would hand pawl's keys on. And not tethered: the browser is the user's.
        quiet, opener = subprocess.DEVNULL, [sys.executable, "-I", "-m", "webbrowser", url]
        subprocess.Popen(opener, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)

    async def in_browser(auth: UserAuth, _: Challenge | None) -> None:
        challenge = refusal.challenge if isinstance(refusal, LoginNeeded) else None
        await authorize_in_browser(auth, challenge, open_url=open_page)

    try:
        await stored_login(address, in_browser).authorize()
    except PreRegistrationRequiredError as error:
        raise LinkError(
            f"takes only known clients. Register pawl with {error.issuer}, then set `clientId` and `redirectUri` "
            f"in mcp.{address.name}.oauth"
        ) from None
    except OAuthError as error:
        raise LinkError(f"did not log you in. {str(error).rstrip('.')}") from None
