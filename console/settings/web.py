"""The apps, and the way from a request to a page or to the REST API."""

from console.core import paths

OWN_APPS = [
    "console.web",
    "console.accounts",
    "console.clusters",
    "console.mirror",
    "console.operations",
    "console.cluster_management",
    "console.user_management",
    "console.idempotency",
    "console.search",
    "console.manual",
    "console.launcher",
    "console.upkeep",
    "console.watcher",
    "addons",
    "addons.leftovers",
    "addons.ack",
    "colocation",
    "ray_mgmt",
    "ray_mgmt.changes",
    "ray_mgmt.create",
    "ray_mgmt.dashboard",
    "ray_mgmt.defaults",
    "ray_mgmt.diagnosis",
    "ray_mgmt.fleet",
    "ray_mgmt.history",
    "ray_mgmt.isolation",
    "ray_mgmt.notifications",
    "ray_mgmt.outputs",
    "ray_mgmt.overview",
    "ray_mgmt.port_forward",
    "ray_mgmt.quotas",
    "ray_mgmt.reclaim",
    "ray_mgmt.run_code",
    "ray_mgmt.run_usage",
    "ray_mgmt.schedules",
    "ray_mgmt.serve_address",
    "ray_mgmt.serve_metrics",
    "ray_mgmt.service_revisions",
    "ray_mgmt.terminal",
    "ray_mgmt.usage",
    # After every app that observes Ray's kinds, since its observer corrects what they have seen.
    "ray_mgmt.queues",
    "sandbox",
]
INSTALLED_APPS = [
    *OWN_APPS,
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_filters",
    "django_htmx",
    "template_partials",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "drf_standardized_errors",
]

# Around Django, for requests whose bodies must be streamed.
ASGI_MIDDLEWARE = ["ray_mgmt.serve_address.proxy.ServeProxy"]
MIDDLEWARE = [
    "ray_mgmt.dashboard.proxy.DashboardProxy",
    "console.web.api.errors.ApiErrors",
    "console.web.middleware.KnownHost",
    "django.middleware.security.SecurityMiddleware",
    "console.web.middleware.StaticFiles",
    "console.upkeep.metrics.measure",
    "console.web.live.refresh_throttle.pause_updates",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.web.middleware.ContentSecurityPolicy",
    "django_htmx.middleware.HtmxMiddleware",
    "console.web.middleware.SignInRequired",
    "console.web.middleware.AuditNotFound",
    "console.web.middleware.ShowProblems",
    "console.web.pages.errors.ExplainMethods",
    "console.idempotency.middleware.RepeatReplies",
]

ROOT_URLCONF = "console.urls"
ASGI_APPLICATION = "console.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.RESOURCES_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["template_partials.templatetags.partials"],
        },
    }
]

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_NAME = "raydeck_language"
LANGUAGE_COOKIE_AGE = 365 * 86400
LANGUAGE_COOKIE_HTTPONLY, LANGUAGE_COOKIE_SAMESITE = True, "Lax"
LOCALE_PATHS = [paths.RESOURCES_DIR / "locale"]
TIME_ZONE = "UTC"

STATIC_URL = "/static/"
STATICFILES_DIRS = [paths.RESOURCES_DIR / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_MANIFEST = False

# Room for a manifest of the largest size, URL-encoded in a form.
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 2**20
# A larger body waits in a temporary file, since many may arrive at once.
FILE_UPLOAD_MAX_MEMORY_SIZE = 2**20
# A form has some twenty for each worker group, and three for each volume.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000


REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "console.accounts.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["console.web.api.parsers.JSONParser"],
    "DEFAULT_FILTER_BACKENDS": ["console.web.api.filters.Filters"],
    "DEFAULT_PAGINATION_CLASS": "console.web.pages.pagination.Pagination",
    "DEFAULT_SCHEMA_CLASS": "console.web.api.openapi.AutoSchema",
    "DEFAULT_THROTTLE_CLASSES": ["console.idempotency.throttle.KeyCheck", "console.web.api.dry_runs.DryRunCheck"],
    "EXCEPTION_HANDLER": "console.web.api.errors.handle",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Raydeck API",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "OperationState": "console.operations.models.State",
        "PriorityEnum": "colocation.core.qos_classes.PRIORITIES",
        "JobPriorityEnum": "ray_mgmt.create.serializers.PRIORITIES",
        "ChannelKindEnum": "ray_mgmt.notifications.models.ChannelKind",
        "DeliveryStateEnum": "ray_mgmt.notifications.models.DeliveryState",
        "SubscriptionScopeEnum": "ray_mgmt.notifications.models.Scope",
    },
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "console.web.api.openapi.add_etags",
        "console.web.api.openapi.loosen_unions",
    ],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "docExpansion": "none", "filter": True, "validatorUrl": None},
}
