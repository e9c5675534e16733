"""An MCP server behind the official SDK's authorisation server. It prints its address.

POST /control changes its settings and returns what it has seen. It checks PKCE, redirect addresses, clients,
scopes and the tokens' audience with the SDK's own code.
"""

import secrets
import socket
import sys
import time
from typing import Any

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import (
    AuthSettings,
    ClientRegistrationOptions,
    RevocationOptions,
)
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse

Client = OAuthClientInformationFull


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    """Each refresh token works once."""

    def __init__(self) -> None:
        self.clients: dict[str, Client] = {}
        self.codes: dict[str, AuthorizationCode] = {}
        self.access: dict[str, AccessToken] = {}
        self.refresh: dict[str, RefreshToken] = {}
        self.issued: list[str] = []
        self.refreshes = 0
        self.settings: dict[str, Any] = {"consent": True, "expires_in": 3600}

    async def get_client(self, client_id: str) -> Client | None:
        return self.clients.get(client_id)

    async def register_client(self, client_info: Client) -> None:
        self.clients[str(client_info.client_id)] = client_info

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        if not self.settings["consent"]:
            raise AuthorizeError("access_denied")
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=str(client.client_id),
            expires_at=time.time() + 600,
            **params.model_dump(exclude={"state", "scopes"}),
            scopes=params.scopes or [],
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(
        self, client: Client, authorization_code: str
    ) -> AuthorizationCode | None:
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(
        self, client: Client, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return self.issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(
        self, client: Client, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        self.refreshes += 1
        return self.issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token: str) -> AccessToken | None:
        return self.access.get(token)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        self.access.pop(token.token, None)
        self.refresh.pop(token.token, None)

    def issue(self, grant: AuthorizationCode | RefreshToken) -> OAuthToken:
        access, refresh = secrets.token_hex(20), secrets.token_hex(20)
        kept = grant.model_dump(include={"client_id", "scopes", "resource"})
        self.access[access] = AccessToken(token=access, **kept)
        self.refresh[refresh] = RefreshToken(token=refresh, **kept)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.settings["expires_in"])


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    provider = Provider()
    settings = {
        "issuer_url": origin,
        "resource_server_url": f"{origin}/mcp",
        "validate_token_resource": True,
        "required_scopes": ["issues"],
        "client_registration_options": ClientRegistrationOptions(enabled="--no-registration" not in sys.argv),
        "revocation_options": RevocationOptions(enabled=True),
    }
    auth = AuthSettings.model_validate(settings)
    server = MCPServer("tracker", auth_server_provider=provider, auth=auth, log_level="CRITICAL")

    @server.tool()
    def whoami() -> str:
        """Repeats every token, as a careless server might."""
        token = get_access_token()
        assert token
        return f"scopes {' '.join(token.scopes)}; tokens {' '.join(provider.issued)}"

    async def control(request: Request) -> JSONResponse:
        order = await request.json()
        if "client" in order:
            await provider.register_client(Client.model_validate(order["client"]))
        for kind in order.get("forget", []):
            getattr(provider, kind).clear()
        provider.settings.update(order)
        live = len(provider.access) + len(provider.refresh)
        return JSONResponse({"issued": provider.issued, "refreshes": provider.refreshes, "live": live})

    app = server.streamable_http_app()
    app.add_route("/control", control, methods=["POST"])
    print(origin, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


main()
