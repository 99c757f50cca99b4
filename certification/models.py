"""Django looks for models here. Each topic keeps its own."""

import certification.certificates.models  # noqa: F401
