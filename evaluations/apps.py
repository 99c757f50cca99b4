from django.apps import AppConfig
from django.core import checks
from django.db.models.signals import post_migrate


class EvaluationsConfig(AppConfig):
    name = "evaluations"

    def ready(self) -> None:
        from evaluations.events.judging import Judging
        from evaluations.ledger import triggers
        from evaluations.programme.models import create_programme
        from evaluations.work import jobs

        jobs.register(Judging())
        checks.register(triggers.check_installed, checks.Tags.database)
        post_migrate.connect(triggers.install, sender=self)
        post_migrate.connect(create_programme, sender=self)
