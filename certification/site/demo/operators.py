"""The demo's operator log-in."""

from allauth.account.models import EmailAddress
from django.contrib.auth.models import User

from certification.site.starter.setup import new_password
from evaluations.agents.models import Member, Operator

EMAIL = "operator@example.com"


def operator_login() -> dict[str, str]:
    """A log-in for the owner of the sample agents, with a new password each time."""
    user, _ = User.objects.get_or_create(username="operator", defaults={"email": EMAIL})
    password = new_password(user)
    user.save()
    EmailAddress.objects.get_or_create(user=user, email=EMAIL, verified=True, primary=True)
    operator = Operator.objects.get(name="Sample operator")
    Member.objects.get_or_create(user=user, defaults={"operator": operator, "is_owner": True})
    return {"role": "Operator", "path": "console/", "username": "operator", "password": password}
