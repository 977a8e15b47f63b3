"""Talks to a running testbed's HTTP API."""

import os
from typing import Any

import httpx

from protocol.errors import InputError, RunError


class Client:
    """The token comes from the printed address's `?token=`, or from $HUSHNET_TOKEN."""

    def __init__(self, url: str) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise InputError(f"{url!r} is not an address: {error}") from None
        token = address.params.get("token") or os.environ.get("HUSHNET_TOKEN")
        self.url = str(address.copy_with(query=None)).rstrip("/")
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=30,
            # A proxy from the environment would see the token, and could not reach loopback.
            trust_env=False,
        )

    def request(self, method: str, path: str, body: object = None) -> Any:
        try:
            response = self._http.request(method, path, json=body)
            answer = response.json()
        except httpx.HTTPError as error:
            raise RunError(
                f"no testbed answers at {self.url} ({error}). Give the address that it printed "
                "with --url"
            ) from None
        except ValueError:
            raise RunError(f"what answers at {self.url} is not a hushnet testbed") from None
        if response.is_error:
            raise (InputError if response.is_client_error else RunError)(str(answer.get("detail")))
        return answer

    def get(self, path: str) -> Any:
        return self.request("GET", path)
