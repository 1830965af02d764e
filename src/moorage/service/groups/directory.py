"""The `ldap` resolver. Settings are read for each lookup, so a Secret that is mended or rotated needs no restart."""

from moorage.service.groups.directory_settings import read_settings
from moorage.service.groups.resolver import LOOKUP_TIME_MAX_S, GroupLookupError, Groups, TimeLimit


class DirectoryResolver:
    def __init__(self, limit_s: float = LOOKUP_TIME_MAX_S) -> None:
        self._limit_s = limit_s
        self._time_limit = TimeLimit("the LDAP server", limit_s)

    def groups_of(self, user: str) -> Groups:
        return self._time_limit.look_up(self._groups, user)

    def _groups(self, user: str) -> Groups:
        try:
            from moorage.service.groups.directory_search import search_groups  # noqa: PLC0415 - It needs an extra.
        except ModuleNotFoundError as error:
            raise GroupLookupError(f"the ldap resolver needs {error.name}: install moorage[ldap]") from None
        # The socket's own limit only has to free the thread, some time after the caller has given up.
        return user, *search_groups(read_settings(), user, socket_limit_s=int(self._limit_s) + 5)
