"""Keeping credentials out of errors and stored replies."""

import base64
import os
import re
from urllib.parse import unquote, urlsplit

SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)(?:_|$)", re.IGNORECASE)
HIDDEN = "[hidden]"


def redact(text: str, api_base: str | None, shortest: int = 4) -> str:
    """`text` without the environment's keys and the credentials in `api_base`, if `shortest` or longer."""
    secrets = {value.strip() for name, value in os.environ.items() if SECRET_VARIABLE.search(name)}
    url = urlsplit(api_base or "")
    login = url.netloc.rpartition("@")[0]
    secrets |= {*login.split(":", 1), *re.findall("=([^&]+)", url.query)}
    secrets.add(base64.b64encode(unquote(login).encode()).decode())  # as an Authorization header has it
    secrets |= {unquote(secret) for secret in secrets} | {repr(secret)[1:-1] for secret in secrets}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= shortest:
            text = text.replace(secret, HIDDEN)
    return text


def without_login(url: str) -> str:
    """`url` without its user name and password."""
    return re.sub(r"(?<=//)[^/]*@", "", url, count=1)
