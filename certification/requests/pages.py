from typing import Any
from uuid import UUID

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from certification.console.pages.shared import posted
from certification.requests import handling
from certification.requests.models import Kind, Requester
from certification.site.limits import TooOften, client_address
from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.events.models import Event


class RequestForm(forms.Form):
    suite = forms.ChoiceField()  # its choices are the agent's
    kind = forms.ChoiceField(
        label="What do you want?",
        choices=[
            (Kind.REPLAY, "A replay: today's judges score the same evidence again"),
            (Kind.EVIDENCE, "Fresh evidence: the operator has the agent take the suite again"),
        ],
        initial=Kind.REPLAY,
        widget=forms.RadioSelect,
    )
    email = forms.EmailField(
        label="Your e-mail address",
        max_length=254,
        help_text="We send a link to confirm it. Only staff see it.",
        widget=forms.EmailInput({"autocomplete": "email"}),
    )
    note = forms.CharField(
        label="Why do you need it? (optional)",
        required=False,
        max_length=2000,
        help_text="Only staff see this.",
        widget=forms.Textarea({"rows": 3}),
    )

    def __init__(self, suites: list[str], data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        self.fields["suite"] = forms.ChoiceField(choices=[(name, name) for name in sorted(suites)])


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: HttpRequest, slug: str) -> HttpResponse:
    agent = get_object_or_404(Agent, slug=slug)
    canonical = Event.objects.public().filter(agent=agent).canonical().with_lineage()
    events = {event.suite.name: event for event in canonical}
    if not events:
        raise Http404
    form = RequestForm(list(events), posted(request), initial={"suite": request.GET.get("suite")})
    status = 200
    if form.is_valid():
        asked = dict(form.cleaned_data)
        try:
            handling.ask(events[asked.pop("suite")], **asked, address=client_address(request))
        except Refused as refusal:
            form.add_error(None, str(refusal))
            status = 429 if isinstance(refusal, TooOften) else 200
        else:
            return redirect("request-sent")
    return render(request, "requests/new.html", {"agent": agent, "form": form}, status=status)


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def status(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Confirming takes a POST, because mail scanners open links."""
    requester = get_object_or_404(Requester.objects.select_related("event__agent"), pk=pk)
    context: dict[str, Any] = {"requester": requester, "asked": requester.request}
    if request.method == "POST":
        try:
            handling.confirm(requester)
        except Refused as refusal:
            context["refusal"] = refusal
        else:
            return redirect(requester)
    return render(request, "requests/status.html", context)
