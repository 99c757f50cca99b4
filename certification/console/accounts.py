"""How Rejudge uses django-allauth."""

import logging
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter, get_adapter
from allauth.account.stages import EmailVerificationStage
from allauth.account.utils import perform_login
from allauth.mfa.adapter import DefaultMFAAdapter
from django.contrib import admin, messages
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth import logout
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from certification.site.limits import client_address
from evaluations.agents.sealing import seal, unseal
from evaluations.programme.models import Programme

logger = logging.getLogger(__name__)

_UNSENT = "The e-mail could not be sent, because of a fault in our mail server. Try again later."


def display_name(user: Any) -> str:
    """Those who sign up never choose a username."""
    return str(user.email or user.username)


class AccountAdapter(DefaultAccountAdapter):
    def get_client_ip(self, request: HttpRequest) -> str:
        return client_address(request)

    def format_email_subject(self, subject: str) -> str:
        return f"{Programme.current().name}: {subject}"

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """At once and not by the outbox, which would store links that open an account."""
        try:
            super().send_mail(template_prefix, email, context)
        except OSError as error:
            logger.error("Mail about an account was not sent: %s", error)
            messages.error(self.request, _UNSENT)

    def get_login_redirect_url(self, request: Any) -> str:
        is_only_staff = request.user.is_staff and not hasattr(request.user, "membership")
        return reverse("admin:index" if is_only_staff else "console")

    def get_login_stages(self) -> list[str]:
        ours = {"allauth.account.stages.EmailVerificationStage": f"{__name__}.VerifyUnlessStaff"}
        return [ours.get(stage, stage) for stage in super().get_login_stages()]


class VerifyUnlessStaff(EmailVerificationStage):
    """Staff do not sign themselves up, and the first administrator may have no address."""

    def handle(self) -> Any:
        return (None, True) if self.login.user.is_staff else super().handle()


class TwoFactorAdapter(DefaultMFAAdapter):
    def get_totp_issuer(self) -> str:
        return Programme.current().name

    def encrypt(self, text: str) -> str:
        return seal(text)

    def decrypt(self, encrypted_text: str) -> str:
        return unseal(encrypted_text)


class StaffLoginForm(AdminAuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if not self.errors:
            self.user_cache = get_adapter().authenticate(self.request, **self.cleaned_data)
            if self.user_cache is None:
                raise self.get_invalid_login_error()
            self.confirm_login_allowed(self.user_cache)
        return self.cleaned_data


class StaffLoginView(LoginView):
    """Admin's own page, with allauth's throttling and second factor behind it.

    allauth's `secure_admin_login` would let one member of staff log in as another with neither.
    """

    form_class = StaffLoginForm
    template_name = "admin/login.html"
    next_page = "admin:index"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        page = {"title": "Log in", "app_path": self.request.get_full_path()}
        page["username"] = self.request.user.get_username()
        return super().get_context_data(**kwargs) | admin.site.each_context(self.request) | page

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        logout(self.request)  # allauth asks for the second factor only of somebody logged out
        response: HttpResponse = perform_login(
            self.request, form.get_user(), redirect_url=self.get_success_url()
        )
        return response
