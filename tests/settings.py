"""The product's settings, with a data folder that is thrown away."""

import atexit
import os
import shutil
import tempfile

os.environ["REJUDGE_DATA_DIR"] = tempfile.mkdtemp(prefix="rejudge-tests-")
atexit.register(shutil.rmtree, os.environ["REJUDGE_DATA_DIR"], ignore_errors=True)

# Never the developer's own DATABASE_URL or broker, which may be real ones.
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["CELERY_BROKER_URL"] = ""

from certification.site.settings import *  # noqa: F403
from certification.site.settings import DATA_DIR, DATABASES

if not os.environ["DATABASE_URL"]:
    # A file, so that threads and locks behave as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
