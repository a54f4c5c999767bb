"""Makes every HTTP client, and git, read the proxy and certificate variables alike."""

import os
import ssl

from ram.config.files import ConfigError
from ram.config.sources import PROXIES, Variables
from ram.config.values import has_host

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def prepare(variables: Variables) -> None:
    _prepare_proxies(variables)
    _prepare_authorities(variables)


def _prepare_proxies(variables: Variables) -> None:
    proxies = {name: variables[name] for name in PROXIES if name in variables and name != "NO_PROXY"}
    for name, proxy in proxies.items():
        url = proxy.value if "://" in proxy.value else f"http://{proxy.value}"
        if not has_host(url, "http", "https", "socks5", "socks5h"):
            raise ConfigError(f"{name} ({proxy.origin}): write it as http://host:port.")
        os.environ[name] = os.environ[name.lower()] = url
    if proxies and os.environ.get("NO_PROXY") != "*":
        # To a proxy, these would mean its own machine.
        hosts = [*os.environ.get("NO_PROXY", "").replace(",", " ").split(), *LOOPBACK]
        os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(dict.fromkeys(hosts))


def _prepare_authorities(variables: Variables) -> None:
    if bundle := variables.get("SSL_CERT_FILE"):
        if not os.access(bundle.value, os.R_OK) or not os.path.isfile(bundle.value):
            raise ConfigError(
                f"SSL_CERT_FILE ({bundle.origin}): {bundle.value} cannot be read. Name a PEM file."
            )
        os.environ.setdefault("GIT_SSL_CAINFO", bundle.value)
    elif "SSL_CERT_DIR" not in variables and (system := ssl.get_default_verify_paths().cafile):
        # httpx would use a list of its own, without the authorities that the operator has installed.
        os.environ["SSL_CERT_FILE"] = system
