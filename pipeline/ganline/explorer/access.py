"""Who may connect to the server. Imports no web framework, so that a refusal is immediate."""

import ipaddress

import ganline


def is_loopback(host: str) -> bool:
    """Names other than `localhost` are not resolved, and count as public."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_password(host: str, password: str | None) -> None:
    if not password and not is_loopback(host):
        raise ganline.UserError(
            f"--host {host} is not a loopback address, so it requires a password. Set GANLINE_PASSWORD or "
            "--password, or keep the default address and forward the port with `ssh -L`."
        )
