"""One settings module. The environment variables that it reads are in docs/deployment.md."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.utils.csp import CSP

from certification.site import storage
from evaluations.topics import topic_modules

env = environ.Env()

DATA_DIR = storage.data_dir()
SECRET_KEY = env.str("REJUDGE_SECRET_KEY", "") or storage.secret("secret.key")
DEBUG = env.bool("REJUDGE_DEBUG", False)
# What the demo's pages say of themselves. Empty everywhere else.
DEMO_NOTICE = env.str("REJUDGE_DEMO_NOTICE", "")

PUBLIC_URL = env.str("REJUDGE_PUBLIC_URL", "").rstrip("/")
# For links in mail. Without a public address, `serve` passes its own.
SITE_URL = PUBLIC_URL or env.str("REJUDGE_LOCAL_URL", "http://127.0.0.1:8000")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, would bind other sites on the domain for a year.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

HAS_MAIL_SERVER = bool(env.str("REJUDGE_SMTP_URL", ""))
MAILERS: dict[str, Any] = {"default": {"BACKEND": "certification.site.mail.ConsoleBackend"}}
if HAS_MAIL_SERVER:
    _smtp = env.email_url("REJUDGE_SMTP_URL")
    MAILERS["default"] = {
        "OPTIONS": {
            "host": _smtp["EMAIL_HOST"],
            "port": _smtp["EMAIL_PORT"],
            "username": _smtp["EMAIL_HOST_USER"],
            "password": _smtp["EMAIL_HOST_PASSWORD"],
            "use_tls": _smtp.get("EMAIL_USE_TLS"),
            "use_ssl": _smtp.get("EMAIL_USE_SSL"),
            "timeout": 15,
        }
    }
DEFAULT_FROM_EMAIL = env.str(
    "REJUDGE_MAIL_FROM", f"rejudge@{urlsplit(PUBLIC_URL).hostname or 'localhost'}"
)

_OUR_APPS = ["certification", "replays", "evaluations"]
INSTALLED_APPS = [
    *_OUR_APPS,
    "allauth",
    "allauth.account",
    "allauth.mfa",
    # Admin modules are found when the URLs load, which commands never wait for.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "drf_spectacular",
    "rest_framework",
    "simple_history",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "simple_history.middleware.HistoryRequestMiddleware",
]

ROOT_URLCONF = "certification.site.urls"

_ROOT = Path(__file__).resolve().parents[2]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # In a checkout they are at the top. The wheel holds them inside the certification app.
        "DIRS": [_ROOT / "templates"] if (_ROOT / "manage.py").exists() else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["certification.site.filters"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.csp",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "certification.site.views.site_context",
            ],
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # so that there is no collectstatic step

SECURE_CSP = {
    "default-src": [CSP.SELF],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
    "img-src": [CSP.SELF, "data:"],  # the QR code that sets up two-factor
    "object-src": [CSP.NONE],
}

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "console"
ACCOUNT_ADAPTER = "certification.console.accounts.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"email", "username"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*", "password2*"]
ACCOUNT_EMAIL_VERIFICATION = "mandatory"
ACCOUNT_LOGIN_ON_EMAIL_CONFIRMATION = True
ACCOUNT_EMAIL_NOTIFICATIONS = True
ACCOUNT_REAUTHENTICATION_REQUIRED = True
ACCOUNT_MAX_EMAIL_ADDRESSES = 3
ACCOUNT_USER_DISPLAY = "certification.console.accounts.display_name"
MFA_ADAPTER = "certification.console.accounts.TwoFactorAdapter"

# Log-in limits and used two-factor codes are kept here, so every process must see the same one.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

LANGUAGE_CODE = "en-gb"
USE_I18N = False
TIME_ZONE = "UTC"
FORMAT_MODULE_PATH = "certification.site.formats"

_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3"}
if env.str("DATABASE_URL", ""):
    _database = env.db_url("DATABASE_URL")
if _database["ENGINE"] == "django.db.backends.sqlite3":
    _database["NAME"] = storage.private_file(
        Path(_database.get("NAME") or DATA_DIR / "rejudge.sqlite3")
    )
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON",
    }
else:
    # Only the statements of evaluations/prepared.py are sent in a form that can be prepared.
    _database.setdefault("OPTIONS", {}).setdefault("prepare_threshold", 1)
DATABASES = {"default": {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True, **_database}}

REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    # Not DRF's default, whose basic authentication would be a way round two-factor.
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_METADATA_CLASS": None,  # the schema describes the API, and OPTIONS does not
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "certification.site.views.api_error",
}
# For each client address, in each web process. An IPv6 client is written as its /64.
API_READS_PER_MINUTE = env.int("REJUDGE_API_READS_PER_MINUTE", 6000)
API_UNLIMITED = env.list("REJUDGE_API_UNLIMITED", default=["127.0.0.1", "::/64"])
SPECTACULAR_SETTINGS = {
    "TITLE": "Rejudge",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
}

# The most calls that one worker process keeps in flight, and how long a dead one holds them up.
WORKER_CALLS = env.int("REJUDGE_WORKER_CALLS", 2000)
LEASE_SECONDS = env.int("REJUDGE_LEASE_SECONDS", 15)

TASK_APP = "certification.site.celery.app"
CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "")
if not CELERY_BROKER_URL:
    CELERY_BROKER_URL = f"sqlite:///{storage.private_file(DATA_DIR / 'broker.sqlite3')}"
    CELERY_BROKER_TRANSPORT = "certification.site.broker:Transport"
CELERY_TASK_DEFAULT_QUEUE = env.str("REJUDGE_QUEUE", "rejudge")
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_IMPORTS = [module for app in _OUR_APPS for module in topic_modules(app, "tasks")]
CELERY_BEAT_SCHEDULE_FILENAME = str(DATA_DIR / "schedule")

METRICS_TOKEN = env.str("REJUDGE_METRICS_TOKEN", "")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"class": "certification.monitoring.logs.JsonFormatter"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.str("REJUDGE_LOG_FORMAT", "text"),
        }
    },
    "root": {"handlers": ["stderr"], "level": env.str("REJUDGE_LOG_LEVEL", "WARNING")},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
