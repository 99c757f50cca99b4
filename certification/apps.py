from django.apps import AppConfig

from evaluations.topics import import_topics


class CertificationConfig(AppConfig):
    name = "certification"

    def ready(self) -> None:
        import_topics(self.name, "receivers")
