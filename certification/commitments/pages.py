from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from certification.certificates.models import Certificate
from certification.commitments import receipts
from certification.commitments.models import Commitment
from certification.commitments.news import Series
from certification.console.pages.shared import posted
from certification.proofs.pages import download
from certification.site.limits import TooOften, client_address
from evaluations.errors import Refused
from evaluations.events.models import Event


class CommitmentForm(forms.Form):
    reference = forms.CharField(
        label="Your reference for the deal (optional)",
        help_text="Such as an order number. It goes on the receipt, and is never published.",
        max_length=200,
        required=False,
    )
    email = forms.EmailField(
        label="Your e-mail address (optional)",
        help_text="Once you confirm it, we tell you of a downgrade, a revocation or an expiry.",
        max_length=254,
        required=False,
        widget=forms.EmailInput({"autocomplete": "email"}),
    )


@require_http_methods(["GET", "HEAD", "POST"])
def commit(request: HttpRequest, pk: UUID) -> HttpResponse:
    event = get_object_or_404(Event.objects.public().with_lineage(), pk=pk)
    form, status = CommitmentForm(posted(request), label_suffix=""), 200
    if form.is_valid():
        try:
            client = client_address(request)
            return redirect(receipts.commit(event, client=client, **form.cleaned_data).private_url)
        except Refused as refusal:
            form.add_error(None, str(refusal))
            status = 429 if isinstance(refusal, TooOften) else 400
    series = Event.objects.filter(agent=event.agent_id, suite=event.suite_id)
    context = {"event": event, "form": form, "canonical": series.counting().first()}
    return render(request, "commitments/new.html", context, status=status)


@require_safe
@never_cache
def commitment(request: HttpRequest, token: str) -> HttpResponse:
    commitment = get_object_or_404(Commitment, token=token)
    events = Event.objects.with_lineage()
    event = commitment.event = events.get(pk=commitment.event_id)
    series = Series(event)
    held = commitment.certificate_id
    context = {
        "commitment": commitment,
        "event": event,
        "canonical": series.canonical,
        "certificate": held and Certificate.objects.with_state().get(pk=held),
        "news": series.news_for(commitment),
        "same_evidence": events.public().filter(evidence=event.evidence_id).order_by("leaf_id"),
    }
    return render(request, "commitments/commitment.html", context)


@require_safe
@never_cache
def receipt(request: HttpRequest, token: str) -> HttpResponse:
    commitment = get_object_or_404(Commitment, token=token)
    name = f"receipt-{commitment.pk}.txt"
    return download(commitment.receipt.encode(), "text/plain; charset=utf-8", name)


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def confirm(request: HttpRequest, code: str) -> HttpResponse:
    """It takes a POST, because mail scanners follow links."""
    commitment = receipts.awaiting_confirmation(code)
    if commitment and request.method == "POST":
        receipts.confirm_address(commitment)
        return redirect(commitment.private_url)
    context = {"commitment": commitment}
    return render(request, "commitments/confirm.html", context, status=200 if commitment else 404)


@require_POST
def forget(request: HttpRequest, token: str) -> HttpResponse:
    commitment = get_object_or_404(Commitment, token=token)
    receipts.forget_address(commitment)
    return redirect(commitment.private_url)
