"""A kubeconfig's `auth-provider`, which is all that the official client is needed for."""

# mypy: allow-untyped-calls

from types import SimpleNamespace
from typing import Any

from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader

from moorage.model.errors import UserError


def provided_authorization(provider: dict[str, Any]) -> str:
    """It may ask an identity provider for a new token. Empty if the provider is of an unknown type."""
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": provider}}],
    }
    keys: dict[str, str] = {}
    try:
        KubeConfigLoader(config).load_and_set(SimpleNamespace(api_key=keys))
    except Exception as error:  # noqa: BLE001 - The loader checks little, so a bad value can raise anything.
        # Only the first line of its own errors is sure to hold no secret.
        cause = str(error).partition("\n")[0] if isinstance(error, ConfigException) else type(error).__name__
        raise UserError(f"its auth-provider gave no token ({cause}); correct it, or use exec") from None
    return keys.get("BearerToken", "")
