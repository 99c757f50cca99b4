"""Joining an operator, its team and its tokens."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from certification.console import forms, teams
from certification.console.access import MemberRequest, member_page
from certification.console.pages.shared import posted, reporting
from evaluations.agents.tokens import issue_token, revoke_tokens


@never_cache
@login_required
def join(request: Any) -> HttpResponse:
    if hasattr(request.user, "membership"):
        return redirect("console")
    form = forms.OperatorForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            teams.found_operator(request.user, form.cleaned_data["name"])
            return redirect("console")
    context = {"form": form, "invitations": teams.invitations_for(request.user)}
    return render(request, "console/join.html", context)


@login_required
@require_POST
def accept(request: Any, pk: int) -> HttpResponse:
    teams.accept(request.user, get_object_or_404(teams.invitations_for(request.user), pk=pk))
    return redirect("console")


@member_page
def team(request: MemberRequest) -> HttpResponse:
    form = forms.InvitationForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            teams.invite(request.member, form.cleaned_data["email"])
            messages.success(request, "The invitation is on its way.")
            return redirect("console-team")
    context = {
        "form": form,
        "members": request.operator.members.select_related("user").order_by("pk"),
        "invitations": request.operator.invitations.open().order_by("email"),
    }
    return render(request, "console/team.html", context)


@member_page
@require_POST
def withdraw(request: MemberRequest, pk: int) -> HttpResponse:
    with reporting(request, "The invitation is withdrawn."):
        teams.withdraw(request.member, get_object_or_404(request.operator.invitations, pk=pk))
    return redirect("console-team")


@member_page
@require_POST
def promote(request: MemberRequest, pk: int) -> HttpResponse:
    with reporting(request, "They are now an owner."):
        teams.make_owner(request.member, get_object_or_404(request.operator.members, pk=pk))
    return redirect("console-team")


@member_page
@require_POST
def remove(request: MemberRequest, pk: int) -> HttpResponse:
    with reporting(request, "Removed from the team. The tokens that they made are revoked."):
        teams.remove(request.member, get_object_or_404(request.operator.members, pk=pk))
    return redirect("console-team")


@member_page
def tokens(request: MemberRequest) -> HttpResponse:
    agents = request.operator.agents.order_by("name")
    form, secret = forms.TokenForm(posted(request), agents), None
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            holder = given["agent"] or request.operator
            # Shown in this response, because a redirect would have to store it.
            _, secret = issue_token(holder, given["name"], given["scopes"], by=request.user)
            form = forms.TokenForm(None, agents)
    live = request.operator.tokens.filter(revoked_at=None).select_related("agent", "created_by")
    context = {"form": form, "secret": secret, "tokens": live.order_by("-pk")}
    return render(request, "console/tokens.html", context)


@member_page
@require_POST
def revoke(request: MemberRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(request.operator.tokens, pk=pk)
    with reporting(request, "The token is revoked."):
        revoke_tokens(request.operator.tokens.filter(pk=token.pk))
    return redirect("console-tokens")
