"""Listening safely, and running the service until it is told to stop."""

import contextlib
import gc
import ipaddress
import signal
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from mien.data import EXAMPLES
from mien.errors import MienError
from mien.formats import read_scan
from mien.gallery.gallery import Gallery
from mien.gallery.housekeeping import EVERY_S
from mien.progress import say
from mien.service.app import make_app
from mien.service.budget import Budget
from mien.service.camera import Camera
from mien.service.policy import Policy

_SHORTEST_EXPOSED_TOKEN = 16
_LARGEST_MESSAGE = 8_000_000  # Twice the largest frame of a stream.


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls_cert: Path | None
    tls_key: Path | None
    behind_tls_proxy: bool

    def listen(self) -> socket.socket:
        """Refuses to open a port that would carry faces and tokens in the clear."""
        if (self.tls_cert is None) != (self.tls_key is None):
            raise MienError("TLS needs both --tls-cert and --tls-key")
        try:
            family, *_, where = socket.getaddrinfo(
                self.host or None, self.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
            )[0]
            if not (ipaddress.ip_address(where[0]).is_loopback or self.tls_cert or self.behind_tls_proxy):
                raise MienError(
                    f"on {self.host}, faces and tokens would cross the network unencrypted; give --tls-cert "
                    "and --tls-key, or --behind-tls-proxy if a proxy provides TLS"
                )
            listener = socket.create_server(where, family=family)
        except (OSError, UnicodeError) as error:
            raise MienError(f"cannot listen on {self.host}, port {self.port}: {error}") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def run(
    gallery: Gallery,
    address: Address,
    listener: socket.socket,
    admin_token: str | None,
    new_admin_token: bool,
    max_upload_bytes: int,
    budget: Budget,
    policy: Policy,
    camera: Camera | None,
) -> None:
    host, port = listener.getsockname()[:2]
    exposed = address.behind_tls_proxy or not ipaddress.ip_address(host).is_loopback
    if admin_token and new_admin_token:
        raise MienError("MIEN_TOKEN is the admin token while it is set, so there is none to replace")
    if admin_token and exposed and len(admin_token) < _SHORTEST_EXPOSED_TOKEN:
        raise MienError(f"on a network, MIEN_TOKEN needs at least {_SHORTEST_EXPOSED_TOKEN} characters")
    # The access log is off because paths hold people's names.
    config = uvicorn.Config(
        make_app(gallery, admin_token, max_upload_bytes, budget, policy, camera),
        ws_max_size=min(max_upload_bytes, _LARGEST_MESSAGE),
        ws_max_queue=2,
        ws_per_message_deflate=False,
        ssl_certfile=address.tls_cert,
        ssl_keyfile=address.tls_key,
        access_log=False,
        lifespan="off",
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=60,
    )
    try:
        config.load()
    except OSError as error:
        raise MienError(f"the TLS certificate and key cannot be used: {error}") from error
    gallery.put_to_use()
    with contextlib.suppress(MienError):  # So that the first caller waits for no upgrade or kernel.
        gallery.upgrade()
        gallery.model.embed(read_scan(EXAMPLES / "person1.ply"))
    threadpool_limits(1)  # Each core has a call of its own, and NumPy's threads would spin on the others.
    gc.freeze()  # Otherwise each full collection walks every imported module, and holds up a decision.
    if admin_token is None and (made := gallery.tokens.issue_admin(replace=new_admin_token)):
        say(f"The admin token, shown only this once: {made}")
    say(f"Serving on http{'s' if address.tls_cert else ''}://{f'[{host}]' if ':' in host else host}:{port}/")
    # Uvicorn finishes the calls in flight and then raises the signal again. By then stopping is success.
    signal.signal(signal.SIGTERM, lambda *_: None)
    with contextlib.suppress(KeyboardInterrupt), _tidying(gallery), camera or contextlib.nullcontext():
        uvicorn.Server(config).run([listener])


@contextlib.contextmanager
def _tidying(gallery: Gallery) -> Iterator[None]:
    """Keep up the gallery's chores, such as erasing who is due, even while nobody calls."""
    stopping = threading.Event()

    def keep_tidy() -> None:
        while not stopping.wait(EVERY_S):
            gallery.tidy()

    threading.Thread(target=keep_tidy, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
