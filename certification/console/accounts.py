"""How Rejudge uses django-allauth."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter, get_adapter
from allauth.account.stages import EmailVerificationStage
from allauth.account.utils import perform_login
from allauth.mfa.adapter import DefaultMFAAdapter
from django.contrib import admin
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth import logout
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse

from certification.site.limits import client_address
from evaluations.agents.sealing import seal, unseal
from evaluations.programme.models import Programme


class AccountAdapter(DefaultAccountAdapter):
    def get_client_ip(self, request: HttpRequest) -> str:
        return client_address(request)

    def format_email_subject(self, subject: str) -> str:
        return f"{Programme.current().name}: {subject}"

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
