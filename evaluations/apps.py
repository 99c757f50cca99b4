from django.apps import AppConfig

from evaluations.topics import import_topics


class EvaluationsConfig(AppConfig):
    name = "evaluations"

    def ready(self) -> None:
        import_topics(self.name, "receivers")
