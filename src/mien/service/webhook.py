"""Telling a lock about a match, with a signature in the Standard Webhooks scheme."""

import base64
import hmac
import ipaddress
import json
import logging
import secrets
import threading
import time
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from mien.errors import MienError

_SHORTEST_SECRET = 24
_TIMEOUT_S = 3.0


@dataclass(frozen=True)
class Webhook:
    """The key is the `secret`'s own bytes, or what follows "whsec_" as base64."""

    url: str
    secret: str = field(repr=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.hostname and parts.port != 0 and not parts.username
            short = len(self._key()) < _SHORTEST_SECRET
        except ValueError as error:
            raise MienError(f"the webhook's URL or secret is not well formed: {error}") from error
        if not valid or not (
            parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(str(parts.hostname)))
        ):
            raise MienError(
                "a webhook carries names, so its URL is https://, or http:// on loopback, with no user in it"
            )
        if short:
            raise MienError(
                f"to sign the webhook, set MIEN_WEBHOOK_SECRET to {_SHORTEST_SECRET} or more random bytes"
            )

    def send(self, event: dict[str, Any]) -> None:
        """In the background, and once: a lock that opened late might open for someone else."""
        threading.Thread(target=self._post, args=(json.dumps(event).encode(),)).start()

    def _post(self, body: bytes) -> None:
        id_, now, parts = f"msg_{secrets.token_hex(12)}", str(int(time.time())), urlsplit(self.url)
        signature = hmac.digest(self._key(), f"{id_}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id_,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        # This client follows no redirect and uses no proxy, so the name goes nowhere else.
        connection = (HTTPSConnection if parts.scheme == "https" else HTTPConnection)(
            parts.netloc, timeout=_TIMEOUT_S
        )
        try:
            connection.request(
                "POST", parts._replace(scheme="", netloc="", fragment="").geturl() or "/", body, headers
            )
            if (status := connection.getresponse().status) >= 300:
                raise HTTPException(f"it answered {status}")
        except (OSError, HTTPException, ValueError) as error:
            logging.getLogger("mien").error("The webhook failed: %s", error)
        finally:
            connection.close()

    def _key(self) -> bytes:
        prefixed = self.secret.startswith("whsec_")
        return (
            base64.b64decode(self.secret.removeprefix("whsec_"), validate=True)
            if prefixed
            else self.secret.encode()
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
