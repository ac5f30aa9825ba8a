"""The workbench's web server. It answers only this computer, and only pages that know its token."""

import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from rtilab.core.errors import RtilabError, explain
from rtilab.core.text import as_flags

LOOPBACK = "127.0.0.1"
MOST_BODY_BYTES = 64 << 20
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
Handler = Callable[[Mapping[str, str], bytes], Response | dict[str, Any]]
"""From a request's query and body. It runs on a thread of its own."""


class Server:
    """Serves `handlers`, each under a method and a name, from a background thread until `close`."""

    def __init__(self, handlers: Mapping[tuple[str, str], Handler], port: int = 0) -> None:
        self._handlers, self._token = handlers, secrets.token_urlsafe(24)
        try:
            listening = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise RtilabError(f"cannot listen on port {port}; choose another `port`, or none") from error
        # Otherwise each small answer waits 40 ms for an acknowledgement.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://{LOOPBACK}:{listening.getsockname()[1]}/{self._token}/"
        # A page elsewhere can make its own name mean this computer, but cannot hide that name.
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
        app = Starlette(
            routes=[Route("/{path:path}", self._answer, methods=["GET", "POST"])], middleware=[hosts]
        )
        config = uvicorn.Config(app, log_config=None, log_level="critical", lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listening],), daemon=True)
        self._thread.start()

    async def _answer(self, request: Request) -> Response:
        response = await self._response_to(request)
        response.headers.update(HEADERS)
        return response

    async def _response_to(self, request: Request) -> Response:
        token, _, name = request.path_params["path"].partition("/")
        own = f"http://{request.headers['host']}"
        is_invited = secrets.compare_digest(token.encode(errors="replace"), self._token.encode())
        if not is_invited or request.headers.get("origin", own) != own:
            return PlainTextResponse("Open the whole address that rtilab printed.", 403)
        if not (handler := self._handlers.get((request.method, name))):
            return PlainTextResponse("There is no such page.", 404)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BODY_BYTES:
                return PlainTextResponse(f"A request is at most {MOST_BODY_BYTES >> 20} MiB.", 413)
        try:
            answer = await run_in_threadpool(handler, request.query_params, bytes(body))
            return answer if isinstance(answer, Response) else JSONResponse(answer)
        except Exception as error:
            message = as_flags(explain(error)).encode(errors="replace")
            return PlainTextResponse(message, 400 if isinstance(error, RtilabError) else 500)

    def wait(self) -> None:
        """Until Ctrl-C."""
        with suppress(KeyboardInterrupt):
            threading.Event().wait()

    def close(self) -> None:
        """Requests that are under way are answered first."""
        self._server.should_exit = True
        self._thread.join()
