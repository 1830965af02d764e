"""The `os` resolver: the accounts of the scheduler's own container, through whatever name services it has."""

import grp
import os
import pwd

from moorage.service.groups.resolver import LOOKUP_TIME_MAX_S, GroupLookupError, Groups, TimeLimit, UnknownUserError


class SystemResolver:
    def __init__(self, limit_s: float = LOOKUP_TIME_MAX_S) -> None:
        self._time_limit = TimeLimit("the system's name service", limit_s)

    def groups_of(self, user: str) -> Groups:
        return self._time_limit.look_up(_groups, user)


def _groups(user: str) -> Groups:
    try:
        primary = pwd.getpwnam(user).pw_gid
        return tuple(map(_group_name, (primary, *os.getgrouplist(user, primary))))
    except (KeyError, ValueError):
        raise UnknownUserError(f"the scheduler's container has no account named {user[:100]!r}") from None
    except OSError as error:
        raise GroupLookupError(f"the system's name service failed: {error}") from None


def _group_name(number: int) -> str:
    try:
        return grp.getgrgid(number).gr_name
    except KeyError:
        return str(number)
