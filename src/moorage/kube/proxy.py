"""Which proxy the environment names for a server, by the rules that kubectl follows."""

from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from moorage.model.errors import UserError


def proxy_for(server: str, configured: str | None = None) -> str | None:
    proxy = configured or _from_environment(URL(server))
    if proxy is None:
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_http_url(proxy):
        raise UserError("the proxy is not an http:// or https:// URL; correct proxy-url or $HTTPS_PROXY")
    return proxy


def is_http_url(text: str) -> bool:
    try:
        url = URL(text)
        return url.scheme in ("http", "https") and bool(url.host)
    except ValueError:
        return False


def _from_environment(server: URL) -> str | None:
    proxies, host = getproxies_environment(), server.host or ""
    exempt_ranges = ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]
    exempt = (
        host == "localhost"
        or proxy_bypass_environment(f"{host}:{server.port}", proxies)
        or any(_is_within(host, addresses.strip()) for addresses in exempt_ranges)
    )
    return None if exempt else proxies.get(server.scheme)


def _is_within(host: str, addresses: str) -> bool:
    try:
        return ip_address(host) in ip_network(addresses, strict=False)
    except ValueError:  # One of the two is a name.
        return False
