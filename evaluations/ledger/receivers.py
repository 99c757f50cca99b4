from django.apps import apps
from django.core import checks
from django.db.models.signals import post_migrate

from evaluations.ledger import triggers

checks.register(triggers.check_installed, checks.Tags.database)
post_migrate.connect(triggers.install, sender=apps.get_app_config("evaluations"))
