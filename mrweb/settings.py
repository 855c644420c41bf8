import os
from urllib.parse import urlsplit

import django_stubs_ext

from mrweb import environment, storage
from mrweb.folders import shipped

django_stubs_ext.monkeypatch()  # lets ModelAdmin[Run] and the like be written
_env = environment.read(os.environ)

DEBUG = _env.MRWEB_DEBUG
DATA_DIR = storage.prepare(_env.MRWEB_DATA)
SECRET_KEY = _env.MRWEB_SECRET_KEY or storage.secret_key(DATA_DIR)

DATASET_FOLDERS = _env.MRWEB_FOLDERS
MAX_UPLOAD = int(_env.MRWEB_MAX_UPLOAD)
CLUSTER = _env.MRWEB_CLUSTER
RUN_WORKERS = _env.MRWEB_RUN_WORKERS
CACHE_SIZE = int(_env.MRWEB_CACHE_SIZE)
RUN_MEMORY = int(_env.MRWEB_RUN_MEMORY) if _env.MRWEB_RUN_MEMORY else None
TASK_SECONDS = _env.MRWEB_TASK_SECONDS
PREVIEW_SECONDS = _env.MRWEB_PREVIEW_SECONDS
SANDBOX = _env.MRWEB_SANDBOX
CODE_READS = _env.MRWEB_CODE_READS
CODE_NETWORK = _env.MRWEB_CODE_NETWORK
KEEP_RUNS_DAYS = _env.MRWEB_KEEP_RUNS_DAYS

INSTALLED_APPS = [
    "whitenoise.runserver_nostatic",
    "mrweb.accounts",
    "mrweb.connections",
    "mrweb.datasets",
    "mrweb.workflows",
    "mrweb.runs",
    "mrweb.alerts",
    "mrweb.vault",
    "mrweb.operation.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_rq",
    "ninja",  # serves the API's documentation from its own static files
]
MIDDLEWARE = [
    "mrweb.middleware.api_errors_as_json",
    "django.middleware.security.SecurityMiddleware",
    "mrweb.middleware.content_security_policy",
    "mrweb.middleware.refuse_nul",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "mrweb.middleware.head_as_get",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "mrweb.accounts.middleware.GateMiddleware",
    "mrweb.middleware.BodyLimit",
    "django.middleware.csrf.CsrfViewMiddleware",  # after those two, as it reads the body
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "mrweb.urls"
WSGI_APPLICATION = "mrweb.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [shipped("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["mrweb.sizes"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
TIME_ZONE = "UTC"
USE_I18N = False

DATABASES = {
    "default": storage.postgres(_env.DATABASE_URL)
    if _env.DATABASE_URL
    else storage.sqlite(DATA_DIR)
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = _env.REDIS_URL
RQ_QUEUES = {
    "default": {
        # django-rq insists on an address; nothing listens at the second.
        "URL": REDIS_URL or f"unix://{DATA_DIR / 'no-redis'}",
        "DEFAULT_TIMEOUT": -1,
        "SERIALIZER": "rq.serializers.JSONSerializer",
    }
}
RQ = {"WORKER_CLASS": "mrweb.runs.execution.worker.RunWorker"}
RQ_SHOW_ADMIN_LINK = False  # mrweb.operation.dashboard registers a guarded one

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["mrweb.accounts.backend.RoleBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:sign_in"
LOGIN_REDIRECT_URL = "home"
# Browsers share cookies between the ports of localhost, where other Django sites may live.
SESSION_COOKIE_NAME = "mrweb_session"
CSRF_COOKIE_NAME = "mrweb_csrf"

PUBLIC_URL = _env.MRWEB_URL.rstrip("/") if _env.MRWEB_URL else None
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    _host = urlsplit(PUBLIC_URL).hostname or ""
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
BEHIND_TLS = bool(PUBLIC_URL and PUBLIC_URL.startswith("https:"))
if BEHIND_TLS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^health$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

STATIC_URL = "/static/"
STATICFILES_DIRS = [shipped("static")]
WHITENOISE_USE_FINDERS = True  # no collectstatic
WHITENOISE_MAX_AGE = 0  # names carry no hash, so browsers must ask again after an upgrade

FILE_UPLOAD_HANDLERS = ["mrweb.datasets.uploads.DiskHandler"]
FILE_UPLOAD_TEMP_DIR = DATA_DIR / storage.TEMPORARY
DATA_UPLOAD_MAX_NUMBER_FILES = 10_000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20

NINJA_PAGINATION_CLASS = "mrweb.paging.Paging"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "plain"},
        "nowhere": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "uvicorn.error": {"level": "ERROR"},  # it warns of each malformed request
        # Their warnings may quote a channel's URL, which is a secret.
        "apprise": {"handlers": ["nowhere"], "propagate": False},
        "urllib3": {"handlers": ["nowhere"], "propagate": False},
    },
}
