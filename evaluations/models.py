"""Django looks for models here. Each topic keeps its own."""

from evaluations.topics import import_topics

import_topics("evaluations", "models")
