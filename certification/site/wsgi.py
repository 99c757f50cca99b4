import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "certification.site.settings")

application = get_wsgi_application()

# Load every view now, not in the first request, and keep it all out of later collections.
get_resolver().url_patterns  # noqa: B018
gc.freeze()
