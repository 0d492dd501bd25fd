"""Settings for logging and metrics."""

import logging

from pythonjsonlogger.core import RESERVED_ATTRS

from console.core import environment

_LEVEL = environment.choice("LOG_LEVEL", "warning", ["debug", "info", "warning", "error", "critical"])
LOG_FORMAT = environment.choice("LOG_FORMAT", "plain", ["plain", "json"])

_JSON = {
    "()": "pythonjsonlogger.json.JsonFormatter",
    "fmt": ["levelname", "name", "process", "message"],
    "rename_fields": {"levelname": "level", "name": "logger", "process": "pid", "exc_info": "exception"},
    "timestamp": "time",
    # What Django, Celery and uvicorn attach to a record. A request's query may hold a one-time token.
    "reserved_attrs": [*RESERVED_ATTRS, "request", "data", "color_message", "websocket"],
}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(levelname)s %(name)s: %(message)s"}, "json": _JSON},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": _LEVEL.upper()},
    "loggers": {"django": {"handlers": []}, "django.request": {"level": "ERROR"}},
}
if LOG_FORMAT == "json":
    logging.captureWarnings(True)

METRICS_TOKEN = environment.secret("METRICS_TOKEN")
if METRICS_TOKEN and not (len(METRICS_TOKEN) >= 16 and METRICS_TOKEN.isascii()):
    environment.refuse("METRICS_TOKEN", "must be 16 or more ASCII characters")
