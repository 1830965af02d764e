"""Whom a route is for. A route without one of these decorators is for administrators only."""

from collections.abc import Callable
from enum import Enum, auto
from typing import TypeVar

from aiohttp import web

from moorage.engine.view import Viewer

_Handler = TypeVar("_Handler", bound=Callable[..., object])

VIEWER = web.RequestKey("viewer", Viewer)


class Audience(Enum):
    ANYONE = auto()
    TENANTS = auto()
    ADMINISTRATORS = auto()


def for_anyone(handler: _Handler) -> _Handler:
    """The route needs no credentials, so it must name no pod, application or user."""
    vars(handler)["audience"] = Audience.ANYONE
    return handler


def for_tenants(handler: _Handler) -> _Handler:
    """The route shows only the pods, applications and users that `request[VIEWER]` sees.

    What is hidden must get the same answer as what does not exist.
    """
    vars(handler)["audience"] = Audience.TENANTS
    return handler


def audience_of(handler: object) -> Audience:
    return getattr(handler, "audience", Audience.ADMINISTRATORS)
