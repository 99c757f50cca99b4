"""Secrets that must be read back, encrypted under the site's secret key."""

from base64 import urlsafe_b64encode
from typing import TYPE_CHECKING

from django.utils.crypto import salted_hmac

from evaluations.errors import Refused

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def seal(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def unseal(sealed: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(sealed).decode() if sealed else ""
    except InvalidToken:
        raise Refused("The site's secret key has changed, so enter the key again.") from None


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet  # late, because every command loads this module

    return Fernet(urlsafe_b64encode(salted_hmac("sealing", "key", algorithm="sha256").digest()))
