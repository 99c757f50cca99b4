"""Secrets that must be read back, encrypted under the site's secret key."""

from base64 import urlsafe_b64encode

from django.utils.crypto import salted_hmac
lazy from cryptography.fernet import Fernet, InvalidToken

from evaluations.errors import Refused


def seal(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def unseal(sealed: str) -> str:
    try:
        return _cipher().decrypt(sealed).decode() if sealed else ""
    except InvalidToken:
        raise Refused("The site's secret key has changed, so enter the key again.") from None


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("sealing", "key", algorithm="sha256").digest()))
