"""Serves the HTTP side on the coordinator's own event loop."""

import asyncio
import os
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import quote

import uvicorn

from coordinator.service.testbed import Testbed
from protocol.addresses import HTTP_PORT, LOOPBACK, Address
from protocol.errors import InputError


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The run handles them.


class Website:
    """It takes its port at once, so that a taken one is found before anything starts."""

    def __init__(self, address: Address | None, *, private_network: bool) -> None:
        self.socket = _listen(address)
        self.address = Address(*self.socket.getsockname())
        self._token = None
        if not (private_network or self.address.is_loopback()):
            self._token = os.environ.get("HUSHNET_TOKEN") or secrets.token_urlsafe(24)

    @property
    def url(self) -> str:
        host = self.address.host
        if host == "0.0.0.0":
            host = socket.gethostname() if self._token else LOOPBACK
        # Behind a published port, only whoever published it knows the address.
        url = os.environ.get("HUSHNET_PUBLIC_URL") or f"http://{host}:{self.address.port}"
        return f"{url}/?token={quote(self._token)}" if self._token else url

    @asynccontextmanager
    async def serving(self, testbed: Testbed) -> AsyncIterator[None]:
        from coordinator.web.app import build_app

        config = uvicorn.Config(
            build_app(testbed, self._token),
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([self.socket]))
        try:
            yield
        finally:
            # A stalled browser must not keep the command from ending.
            server.should_exit = server.force_exit = True
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            await serving


def _listen(address: Address | None) -> socket.socket:
    if address is None:
        with suppress(OSError):
            return socket.create_server((LOOPBACK, HTTP_PORT))
        address = Address(LOOPBACK, 0)
    try:
        return socket.create_server(address.numeric())
    except OSError as error:
        raise InputError(
            f"cannot serve HTTP on {address}: {os.strerror(error.errno or 0)}"
        ) from None
