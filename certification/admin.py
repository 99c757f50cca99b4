"""Django looks for admin classes here. Each topic keeps its own."""

import certification.certificates.admin  # noqa: F401
