"""API tokens: shown once, stored hashed, revocable."""

import hashlib
import re
import secrets
from collections.abc import Collection

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from evaluations.agents.models import Agent, Operator, Scope, Token
from evaluations.errors import Refused, plain_text

# The prefix lets people, and scanners for leaked secrets, tell what it is.
_PREFIX = "rj_"
_SHAPE = re.compile(rf"{_PREFIX}[0-9a-f]{{48}}")


def issue_token(
    holder: Operator | Agent,
    name: str,
    scopes: Collection[str] = tuple(Scope),
    *,
    by: User | None = None,
) -> tuple[Token, str]:
    """A token for one agent, or for all of an operator's, and its secret."""
    if not scopes or not set(scopes) <= set(Scope):
        raise Refused(f"Give a token one or more of these scopes: {', '.join(Scope)}.")
    secret = _PREFIX + secrets.token_hex(24)
    token = Token.objects.create(
        operator=holder.operator if isinstance(holder, Agent) else holder,
        agent=holder if isinstance(holder, Agent) else None,
        name=plain_text(name, "A token's name", 100),
        scopes=[scope.value for scope in Scope if scope in scopes],
        digest=_digest(secret),
        ending=secret[-4:],
        created_by=by,
    )
    return token, secret


def authenticate(secret: str) -> Token | None:
    if not _SHAPE.fullmatch(secret):
        return None
    live = Token.objects.filter(digest=_digest(secret), revoked_at=None)
    live = live.filter(operator__suspended_at=None)
    token = live.select_related("operator", "agent").first()
    # By the day, so that reading the API is not a write every time.
    today = timezone.now().date()
    if token and token.last_used_on != today:
        live.update(last_used_on=today)
    return token


def revoke_tokens(tokens: QuerySet[Token]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def _digest(secret: str) -> str:
    # 192 random bits cannot be guessed, so a slow, salted hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
