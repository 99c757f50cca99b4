import os
import re
import subprocess
import sys
import time

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal import auth as totp
from django.contrib.auth import get_user
from django.core.mail import send_mail
from django.db import connection
from django.test import Client

from certification.site.demo.operators import operator_login
from evaluations.agents.models import Member, Operator
from evaluations.agents.tokens import authenticate, issue_token
from evaluations.programme.models import Mail
from tests.support.console import PASSWORD, person
from tests.support.server import free_port

# Each log-in page, with what it calls its first field.
DOORS = [("/accounts/login/", "login"), ("/admin/login/", "username")]


def link_in(message):
    return re.search(r"http://testserver(/\S+)", message.body)[1]


def test_a_stranger_signs_up_confirms_and_waits_for_approval(client, admin_user, mailoutbox):
    given = {"email": "new@example.com", "password1": PASSWORD, "password2": PASSWORD}
    assert "no mail server" in client.post("/accounts/signup/", given, follow=True).text
    assert not get_user(client).is_authenticated
    assert "Who do you work for" in client.post(link_in(mailoutbox[0]), follow=True).text
    assert "not approved" in client.post("/console/join/", {"name": "New Ltd"}, follow=True).text
    assert Mail.objects.get().to == admin_user.email
    assert "not approved" in client.post("/console/new-agent/", {"name": "Squatter"}).text
    assert "not approved" in client.post("/console/team/", {"email": "x@example.com"}).text
    assert "already here" in person("other").post("/console/join/", {"name": "new  ltd"}).text


def test_a_mail_server_that_is_down_is_reported_and_is_no_crash(client, db, settings):
    smtp = {"host": "127.0.0.1", "port": free_port()}
    settings.MAILERS = {"default": {"OPTIONS": smtp}}
    given = {"email": "new@example.com", "password1": PASSWORD, "password2": PASSWORD}
    assert "could not be sent" in client.post("/accounts/signup/", given, follow=True).text


def test_a_forgotten_password_can_be_reset(owner, client, mailoutbox):
    client.post("/accounts/password/reset/", {"email": owner.user.email})
    form = client.get(link_in(mailoutbox[0])).url
    client.post(form, {"password1": "another phrase 1", "password2": "another phrase 1"})
    client.post("/accounts/login/", {"login": owner.user.email, "password": "another phrase 1"})
    assert get_user(client) == owner.user


def test_with_no_mail_server_a_long_link_is_printed_whole(settings, capsys):
    settings.MAILERS = {"default": {"BACKEND": "certification.site.mail.ConsoleBackend"}}
    link = "https://example.com/é" + "x" * 200
    send_mail("Subject", link, None, ["new@example.com"])
    assert link in capsys.readouterr().err


@pytest.mark.parametrize(("page", "field"), DOORS)
def test_staff_log_in_at_either_page_with_no_confirmed_address(client, admin_user, page, field):
    assert client.post(page, {field: "admin", "password": "password"}).url == "/admin/"
    assert client.get("/admin/").status_code == 200


@pytest.mark.parametrize(("page", "field"), DOORS)
def test_guessing_is_throttled_across_both_pages_in_the_database(client, admin_user, page, field):
    for door, name in (DOORS * 3)[:5]:
        client.post(door, {name: "admin", "password": "a guess"})
    assert "Too many failed" in client.post(page, {field: "admin", "password": "password"}).text
    assert not get_user(client).is_authenticated
    with connection.cursor() as cursor:
        cursor.execute("SELECT COUNT(*) FROM cache")
        assert cursor.fetchone()[0]


@pytest.mark.parametrize("as_other_staff", [False, True])
def test_admin_asks_for_the_second_factor(admin_user, as_other_staff):
    secret = totp.generate_totp_secret()
    totp.TOTP.activate(admin_user, secret)
    assert secret not in str(Authenticator.objects.get().data)
    client = Client()
    if as_other_staff:
        client = person("colleague")
        client.user.is_staff = True
        client.user.save()
    asked = client.post("/admin/login/", {"username": "admin", "password": "password"}).url
    assert client.get("/admin/").status_code == 302
    code = totp.format_hotp_value(totp.hotp_value(secret, int(time.time()) // 30))
    assert client.post(asked, {"code": code}).url == "/admin/"
    assert get_user(client) == admin_user


def test_an_operator_cannot_log_in_to_admin(owner, client):
    assert "staff" in client.post("/admin/login/", {"username": "owner", "password": PASSWORD}).text
    assert not get_user(client).is_authenticated


def test_only_the_invited_address_can_join(owner, operator):
    owner.post("/console/team/", {"email": "Mate@example.com"})
    assert Mail.objects.get().to == "mate@example.com"
    accept = f"/console/join/{operator.invitations.get().pk}/"
    assert person("outsider").post(accept).status_code == 404
    mate = person("mate")
    assert "Owner Ltd" in mate.post(accept, follow=True).text
    assert (
        "Only an owner" in mate.post("/console/team/", {"email": "x@example.com"}, follow=True).text
    )


def test_removing_a_teammate_ends_their_access_and_their_tokens(owner, operator):
    mate = person("mate", operator)
    _, secret = issue_token(operator, "Theirs", by=mate.user)
    for client in (mate, owner):  # neither can leave it without an owner
        client.post(f"/console/team/{owner.user.membership.pk}/remove/")
    mate.post(f"/console/team/{mate.user.membership.pk}/promote/")
    assert [member.is_owner for member in Member.objects.order_by("pk")] == [True, False]
    owner.post(f"/console/team/{mate.user.membership.pk}/remove/")
    assert (mate.get("/console/").url, authenticate(secret)) == ("/console/join/", None)


def test_a_token_is_shown_once_and_can_be_revoked(owner):
    secret = owner.post("/console/tokens/", {"name": "CI", "scopes": "read"}).context["secret"]
    assert secret not in owner.get("/console/tokens/").text
    owner.post(f"/console/tokens/{authenticate(secret).pk}/revoke/")
    assert authenticate(secret) is None


def test_the_demos_operator_can_sign_in(client, db):
    Operator.objects.create(name="Sample operator")
    login = [operator_login() for _ in range(2)][-1]
    given = {"login": login["username"], "password": login["password"]}
    assert "Sample operator" in client.post("/accounts/login/", given, follow=True).text


@pytest.mark.parametrize("smtp", ["", "smtp+tls://me:secret@mail.example.com"])
def test_the_deployment_check_passes_with_a_public_address(tmp_path, smtp):
    settings = {"REJUDGE_PUBLIC_URL": "https://certs.example.com", "REJUDGE_SMTP_URL": smtp}
    done = subprocess.run(
        [sys.executable, "manage.py", "check", "--deploy", "--fail-level=WARNING"],
        env=os.environ | settings | {"REJUDGE_DATA_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
