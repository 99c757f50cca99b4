"""Who may use the console and the operators' API, and on which agents.

What belongs to somebody else is a 404, exactly as if it did not exist.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.cache import never_cache
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, permissions, views
from rest_framework.request import Request

from evaluations.agents import tokens
from evaluations.agents.models import Agent, Member, Operator, Scope, Token


class MemberRequest(HttpRequest):
    """What a `member_page` is given."""

    user: User
    member: Member
    operator: Operator


def member_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For people who work for an operator. Others are sent to log in, or to join one."""

    @never_cache
    @login_required
    @wraps(view)
    def guarded(request: Any, *args: Any, **kwargs: Any) -> HttpResponseBase:
        member = Member.objects.select_related("operator").filter(user=request.user).first()
        if member is None:
            return redirect("console-join")
        request.member, request.operator = member, member.operator
        return view(request, *args, **kwargs)

    return guarded


def own_agent(request: MemberRequest, slug: str) -> Agent:
    return get_object_or_404(request.operator.agents, slug=slug)


class TokenAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Token] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if token := tokens.authenticate(secret.strip()):
            return AnonymousUser(), token
        raise exceptions.AuthenticationFailed(
            "This token is unknown or revoked, or its operator is suspended."
        )

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class HasScope(permissions.BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        is_reading = request.method in permissions.SAFE_METHODS
        wanted = view.read_scopes if is_reading else view.write_scopes
        self.message = f"This needs a token with the scope {' or '.join(wanted)}."
        return isinstance(request.auth, Token) and any(map(request.auth.allows, wanted))


class TokenView(views.APIView):
    """A view of the operators' API. A token needs any one of the scopes for its method."""

    authentication_classes = [TokenAuthentication]
    permission_classes = [HasScope]
    read_scopes = [Scope.READ]
    write_scopes = [Scope.SUBMIT]

    @property
    def token(self) -> Token:
        return cast(Token, self.request.auth)

    def agent(self) -> Agent:
        """The agent that the address names."""
        return get_object_or_404(self.token.agents(), slug=self.kwargs["slug"])

    @property
    def default_response_headers(self) -> dict[str, str]:
        return super().default_response_headers | {"Cache-Control": "private, no-store"}
