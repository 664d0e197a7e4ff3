"""OAuth logins. A run only uses and refreshes stored tokens: it never opens a browser, or waits for a person."""

from mcp.client.oauth import (
    AuthContext,
    AuthorizationHandler,
    FileOAuthStore,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from pawl.links.mcp.listing import Address, Login


def stored_login(address: Address, handler: AuthorizationHandler | None = None) -> UserAuth:
    login, client = address.login or Login(), None

    async def settings(_: AuthContext) -> ServerSettings:
        nonlocal client
        if login.client_id and not client:
            issuer = await _issuer(address)
            client = RegisteredClient(issuer=issuer, client_id=login.client_id, client_secret=login.client_secret)
        scopes, back = login.scope.split() if login.scope else None, login.redirect_uri
        return ServerSettings(client=client, scopes=scopes, redirect_uri=back, allow_fixed_redirect_uri=bool(back))

    app = OAuthApp("pawl", store=_store(address), authorization_handler=handler, server_settings=settings)
    return app.auth(address.url, user_id="local")


async def log_out(address: Address) -> bool:
    """Returns whether there were tokens. The server is asked to revoke them."""
    if had := await _plain(address).get_tokens() is not None:
        await stored_login(address).delete_tokens()
    return had


async def _issuer(address: Address) -> str:
    """The config names a client but not who issued it. After a login, the server can no longer name another."""
    plain = _plain(address)
    return ((await plain.get_tokens()) or await plain.discover()).authorization_server.issuer


def _plain(address: Address) -> UserAuth:
    return OAuthApp("pawl", store=_store(address)).auth(address.url, user_id="local")


def _store(address: Address) -> FileOAuthStore:
    return FileOAuthStore(address.store, encryption_key=None)  # The file is its owner's alone, like pawl's keys.
