"""`mien serve`."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mien.cli.options import Liveness, Opener, Topic, reads_scans, uses_gallery
from mien.errors import missing_extra

if TYPE_CHECKING:
    from mien.formats.source import ReadOptions


@reads_scans
@uses_gallery
def serve(
    reading: "ReadOptions",
    open_gallery: Opener,
    host: Annotated[str, Option(help="Any address but loopback needs TLS.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    tls_cert: Annotated[Path | None, Option(exists=True, dir_okay=False, help="A PEM certificate.")] = None,
    tls_key: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Its private key.")] = None,
    behind_tls_proxy: Annotated[
        bool, Option("--behind-tls-proxy", help="A proxy in front provides TLS.")
    ] = False,
    max_upload_mb: Annotated[int, Option(min=1, help="The largest request.")] = 100,
    memory_mb: Annotated[
        int, Option(min=50, help="The memory that all uploads and decoded scans may take together.")
    ] = 800,
    new_admin_token: Annotated[bool, Option("--new-admin-token", help="Replace a lost admin token.")] = False,
    fmr: Annotated[float, Option(help="A stricter false match rate, for every decision.")] = 1e-4,
    fpir: Annotated[float, Option(help="A stricter share of strangers that may get a name.")] = 1e-3,
    camera: Annotated[
        str | None, Option(metavar="SOURCE", help="Run a door on this camera or recording, shown at /kiosk.")
    ] = None,
    replay: Annotated[bool, Option("--replay", help="Play the recording over and over.")] = False,
    topic: Topic = None,
    liveness: Liveness = True,
    webhook: Annotated[
        str | None,
        Option(metavar="URL", help="Post each match at a door here, signed with MIEN_WEBHOOK_SECRET."),
    ] = None,
) -> None:
    """Serve the HTTP API and the desk's page.

    The admin token is MIEN_TOKEN, or is made and shown once. The options for reading scans apply to --camera.

    Example: mien serve --gallery people.db
    """
    with missing_extra("serve"):
        from mien.service.budget import Budget
        from mien.service.camera import Camera
        from mien.service.policy import Policy
        from mien.service.server import Address, run
        from mien.service.webhook import Webhook
    from mien.cameras import check_source, read_frames

    if camera:
        check_source(camera, reading, topic)
    secret = os.environ.get("MIEN_WEBHOOK_SECRET", "").strip()
    policy = Policy(fmr, fpir, liveness, Webhook(webhook, secret) if webhook else None)
    address = Address(host, port, tls_cert, tls_key, behind_tls_proxy)
    with address.listen() as listener, open_gallery(create=True) as gallery:
        run(
            gallery,
            address,
            listener,
            os.environ.get("MIEN_TOKEN", "").strip() or None,
            new_admin_token,
            max_upload_mb * 10**6,
            Budget(memory_mb * 10**6),
            policy,
            Camera(partial(read_frames, camera, reading, topic), replay, gallery, policy) if camera else None,
        )
