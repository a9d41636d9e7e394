"""`mien serve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli.options import Opener, uses_gallery
from mien.errors import missing_extra


@uses_gallery
def serve(
    open_gallery: Opener,
    host: Annotated[str, Option(help="Any address but loopback needs TLS.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    tls_cert: Annotated[Path | None, Option(exists=True, dir_okay=False, help="A PEM certificate.")] = None,
    tls_key: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Its private key.")] = None,
    behind_tls_proxy: Annotated[
        bool, Option("--behind-tls-proxy", help="A proxy in front provides TLS.")
    ] = False,
    max_upload_mb: Annotated[int, Option(min=1, help="The largest request.")] = 100,
    new_admin_token: Annotated[bool, Option("--new-admin-token", help="Replace a lost admin token.")] = False,
) -> None:
    """Serve the HTTP API and the desk's page. The admin token is MIEN_TOKEN, or is made and shown once.

    Example: mien serve --gallery people.db
    """
    with missing_extra("serve"):
        from mien.service.server import Address, run

    address = Address(host, port, tls_cert, tls_key, behind_tls_proxy)
    with address.listen() as listener, open_gallery(create=True) as gallery:
        run(
            gallery,
            address,
            listener,
            os.environ.get("MIEN_TOKEN", "").strip() or None,
            new_admin_token,
            max_upload_mb * 10**6,
        )
