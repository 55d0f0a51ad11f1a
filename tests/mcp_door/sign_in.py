"""OAuth in front of a server, and an agent that signs in to it: sign_in.py URL (machine | user)"""

import asyncio
import sys
from secrets import token_urlsafe
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from mcp.shared.exceptions import MCPError
from starlette.requests import Request
from starlette.responses import JSONResponse

CALLBACK = "http://127.0.0.1/callback"


def behind_oauth(app):
    token = token_urlsafe()

    async def answer(request):
        base, path = str(request.base_url).rstrip("/"), request.url.path
        if path == "/.well-known/oauth-protected-resource/mcp":
            return JSONResponse({"resource": f"{base}/mcp", "authorization_servers": [base]})
        if path == "/.well-known/oauth-authorization-server":
            places = {"authorization": "authorize", "token": "token", "registration": "register"}
            endpoints = {f"{name}_endpoint": f"{base}/{place}" for name, place in places.items()}
            methods = {"code_challenge_methods_supported": ["S256"]}
            return JSONResponse({"issuer": base, **endpoints, **methods})
        if path == "/register":
            return JSONResponse({**await request.json(), "client_id": "payer"}, 201)
        if path == "/token":
            return JSONResponse({"access_token": token, "token_type": "Bearer", "expires_in": 3600})
        if request.headers.get("authorization") != f"Bearer {token}":
            return JSONResponse({}, 401, {"WWW-Authenticate": "Bearer"})
        return app

    async def guarded(scope, receive, send):
        chosen = await answer(Request(scope, receive)) if scope["type"] == "http" else app
        await chosen(scope, receive, send)

    return guarded


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


def as_user(url):
    asked = {}

    async def open_browser(address):
        asked.update(parse_qsl(urlsplit(address).query))

    async def await_callback():
        return AuthorizationCodeResult(code="typed-in", state=asked["state"])

    metadata = OAuthClientMetadata(redirect_uris=[CALLBACK])
    return OAuthClientProvider(url, metadata, Storage(), open_browser, await_callback)


async def main(url, who):
    issuer = url.removesuffix("/mcp")
    machine = ClientCredentialsOAuthProvider(url, Storage(), "payer", "secret", issuer=issuer)
    async with (
        httpx2.AsyncClient(auth=machine if who == "machine" else as_user(url), timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), read_timeout_seconds=20) as client,
    ):
        for _ in range(2):
            try:
                return print((await client.call_tool("transfer", {"amount": 100})).content[0].text)
            except MCPError as error:
                print(error, file=sys.stderr)
    sys.exit(1)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
