"""Inside an app, each folder is a topic with its own models, admin, tasks and receivers."""

from importlib import import_module
from importlib.resources import files


def topic_modules(app: str, name: str) -> list[str]:
    topics = sorted(
        topic.name
        for topic in files(app).iterdir()
        if (topic / f"{name}.py").is_file() or (topic / name / "__init__.py").is_file()
    )
    return [f"{app}.{topic}.{name}" for topic in topics]


def import_topics(app: str, name: str) -> None:
    for module in topic_modules(app, name):
        import_module(module)
