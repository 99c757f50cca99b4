from django.apps import apps
from django.db.models.signals import post_migrate

from certification.certificates import decisions, defaults, mail, reviews
from evaluations.agents.versions import version_declared
from evaluations.events.recording import event_recorded
from replays.judges.requests import is_evidence_certified

event_recorded.connect(reviews.review_event)
version_declared.connect(reviews.review_version)
is_evidence_certified.connect(reviews.holds_live_certificate)
reviews.review_opened.connect(mail.tell_of_review)
decisions.decision_recorded.connect(mail.tell_of_decision)
post_migrate.connect(defaults.create_defaults, sender=apps.get_app_config("certification"))
