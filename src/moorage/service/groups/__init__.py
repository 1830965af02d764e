"""Finding a user's groups, for pods that name none. Every lookup blocks, for a bounded time."""

from moorage.config.queues.schema import ResolverType
from moorage.service.groups.directory import DirectoryResolver
from moorage.service.groups.resolver import GroupLookupError, OwnNameResolver, Resolver, UnknownUserError
from moorage.service.groups.system import SystemResolver

__all__ = ["GroupLookupError", "Resolver", "UnknownUserError", "resolver_for"]


def resolver_for(kind: ResolverType) -> Resolver:
    """Never fails. Whatever is wrong with a resolver's set-up is told by its lookups."""
    match kind:
        case ResolverType.NONE:
            return OwnNameResolver()
        case ResolverType.OS:
            return SystemResolver()
        case ResolverType.LDAP:
            return DirectoryResolver()
