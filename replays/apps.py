from django.apps import AppConfig

from evaluations.topics import import_topics


class ReplaysConfig(AppConfig):
    name = "replays"

    def ready(self) -> None:
        import_topics(self.name, "receivers")
