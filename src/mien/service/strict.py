"""A call with a query or a field that the API does not know is refused, so that a typing mistake cannot
quietly drop an expiry or a stricter threshold."""

from collections import Counter
from collections.abc import Callable, Collection, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from starlette.requests import HTTPConnection


class Fields(BaseModel):
    """The base of every request body."""

    model_config = ConfigDict(extra="forbid")


def check_query(connection: HTTPConnection, known: Collection[str]) -> None:
    for name, times in Counter(name for name, _ in connection.query_params.multi_items()).items():
        if name not in known or times > 1:
            message = "give this query once" if name in known else "this call has no such query"
            raise RequestValidationError([{"loc": ("query", name), "msg": message}])


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), {query.alias for query in self.dependant.query_params}

        async def checked(request: Request) -> Response:
            check_query(request, known)
            return await handle(request)

        return checked


def api_router() -> APIRouter:
    return APIRouter(prefix="/v1", route_class=_StrictRoute)
