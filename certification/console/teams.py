"""Founding an operator, and who belongs to it."""

from datetime import timedelta

from allauth.account.models import EmailAddress
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.utils import timezone

from certification.console.models import INVITATION_LIFE, Invitation, InvitationQuerySet
from certification.site.limits import Limit
from certification.staff.groups import addresses_of
from evaluations.agents.models import Member, Operator
from evaluations.agents.tokens import revoke_tokens
from evaluations.errors import Refused
from evaluations.events.runs import check_may_spend
from evaluations.programme.outbox import queue_mail

INVITATIONS = Limit("invitations", 50, timedelta(days=1))


def found_operator(user: User, name: str) -> Operator:
    """It waits for staff's approval, and they are told."""
    name = " ".join(name.split())
    taken = Refused(f"{name} is already here. Ask one of its owners to invite you.")
    if not name.isprintable():
        raise Refused("Give a name of ordinary characters.")
    if Operator.objects.filter(name__iexact=name).exists():
        raise taken
    try:
        with transaction.atomic():
            operator = Operator.objects.create(name=name)
            Member.objects.create(operator=operator, user=user, is_owner=True)
            queue_mail(
                f"operator-founded:{operator.pk}",
                addresses_of("evaluations.change_operator"),
                "console/mail/founded.txt",
                {"operator": operator, "founder": user},
            )
    except IntegrityError:
        raise taken from None
    return operator


def invite(by: Member, email: str) -> None:
    _check_owner(by)
    check_may_spend(by.operator)  # or anybody could sign up to send mail in the programme's name
    INVITATIONS.spend(str(by.operator_id))
    with transaction.atomic():
        invitation, _ = by.operator.invitations.update_or_create(
            email=email.lower(), defaults={"sent_at": timezone.now()}
        )
        queue_mail(
            f"invitation:{invitation.pk}:{invitation.sent_at:%F}",
            [invitation.email],
            "console/mail/invitation.txt",
            {"by": by, "days": INVITATION_LIFE.days},
        )


def withdraw(by: Member, invitation: Invitation) -> None:
    _check_owner(by)
    invitation.delete()


def invitations_for(user: User) -> InvitationQuerySet:
    proven = EmailAddress.objects.filter(user=user, verified=True).values("email")
    return Invitation.objects.open().filter(email__in=proven).select_related("operator")


@transaction.atomic
def accept(user: User, invitation: Invitation) -> None:
    Member.objects.get_or_create(user=user, defaults={"operator": invitation.operator})
    invitation.delete()


def make_owner(by: Member, member: Member) -> None:
    _check_owner(by)
    member.is_owner = True
    member.save()


@transaction.atomic
def remove(by: Member, member: Member) -> None:
    """Anybody may leave. The tokens that they made stop working, since they may have kept them."""
    if member != by:
        _check_owner(by)
    owners = member.operator.members.filter(is_owner=True).select_for_update()
    if list(owners) == [member]:
        raise Refused("An operator needs an owner. Make somebody else one first.")
    revoke_tokens(member.operator.tokens.filter(created_by=member.user))
    member.delete()


def _check_owner(member: Member) -> None:
    if not member.is_owner:
        raise Refused("Only an owner can change the team.")
