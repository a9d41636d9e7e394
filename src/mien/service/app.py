"""The application: the guard, the API, the health check, metrics and the page."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

from mien.data import EXAMPLES
from mien.errors import MienError
from mien.gallery.gallery import Gallery
from mien.service.budget import Budget
from mien.service.camera import Camera
from mien.service.guard import Guard
from mien.service.policy import Policy
from mien.service.problems import MEDIA_TYPE, Problem, problem_for
from mien.service.routes import recognition_routes
from mien.service.streams import stream_routes
from mien.service.telemetry import Measured
from mien.service.upkeep import upkeep_routes

_PAGE = Path(__file__).parent / "page"


def make_app(
    gallery: Gallery,
    admin_token: str | None,
    max_upload_bytes: int,
    budget: Budget,
    policy: Policy,
    camera: Camera | None,
) -> FastAPI:
    """Build the application. With no `admin_token`, the one stored in the gallery counts."""
    # Starlette would write large uploads to a temporary file. Faces stay off the disk.
    MultiPartParser.spool_max_size = max_upload_bytes
    problem: dict[str, Any] = {
        "description": "A problem.",
        "content": {MEDIA_TYPE: {"schema": _problem_schema()}},
    }
    # FastAPI's documentation pages load scripts from other sites, so they are off.
    app = FastAPI(
        title="mien",
        version=version("mien"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": problem, "5XX": problem},
    )
    telemetry = policy.telemetry
    telemetry.memory.set_function(lambda: budget.held_bytes)
    app.include_router(recognition_routes(gallery, policy, camera))
    app.include_router(stream_routes(gallery, policy, budget, camera))
    app.include_router(upkeep_routes(gallery))

    @app.get("/healthz", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """Answers 503 while a decision would fail, as when the disk is full or the camera has stopped."""
        if camera is not None and camera.failed:
            raise HTTPException(503, "the camera cannot be read")
        await asyncio.to_thread(gallery.check_ready)
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        return Response(generate_latest(telemetry.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    @app.get("/kiosk", include_in_schema=False)
    def kiosk() -> Response:
        return FileResponse(_PAGE / "kiosk.html")

    @app.get("/page/examples.json", include_in_schema=False)
    def examples() -> list[str]:
        return sorted(file.name for file in EXAMPLES.iterdir())

    app.mount("/page", StaticFiles(directory=_PAGE))
    app.mount("/examples", StaticFiles(directory=EXAMPLES))

    async def answer_error(_: Request, error: Exception) -> Response:
        return problem_for(error)

    for kind in (MienError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, answer_error)
    app.add_middleware(
        Guard,
        tokens=gallery.tokens,
        admin_token=admin_token,
        max_upload_bytes=max_upload_bytes,
        budget=budget,
    )
    app.add_middleware(Measured, telemetry=telemetry)
    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"bearer": []}]
    return app


def _problem_schema() -> dict[str, Any]:
    """With its one definition in place, because a reference would be resolved against the whole API."""
    schema = TypeAdapter(Problem).json_schema()
    schema["properties"]["refusal"]["anyOf"][0] = schema.pop("$defs")["Refusal"]
    return schema
