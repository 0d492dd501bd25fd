"""The features' own settings."""

import re
from pathlib import Path

from console.core import environment

HELM = environment.text("HELM", "helm")
CHARTS_DIR = Path(folder).expanduser().resolve() if (folder := environment.text("CHARTS_DIR")) else None
CHART_MIRROR = environment.text("CHART_MIRROR").rstrip("/")
if CHARTS_DIR and CHARTS_DIR.is_file():
    environment.refuse("CHARTS_DIR", f"must be a folder, and {CHARTS_DIR} is a file")
if CHART_MIRROR and not re.fullmatch(r"(https?://|oci(\+http)?://)[^\s/]\S*|/.*", CHART_MIRROR):
    environment.refuse("CHART_MIRROR", "must begin with https://, http://, oci://, oci+http:// or /")
OPERATION_LEASE_SECONDS = environment.number("OPERATION_LEASE_SECONDS", 30, least=1, most=3600)
OPERATION_DAYS = environment.number("OPERATION_DAYS", 90, least=1, most=36500)
HISTORY_DAYS = environment.number("HISTORY_DAYS", 90, least=1, most=36500)
LOG_LIMIT_BYTES = environment.number("LOG_LIMIT_MIB", 2048, least=2) * 2**20
LOGS_TOTAL_BYTES = environment.number("LOGS_TOTAL_MIB", 20480, least=2) * 2**20
SAMPLE_SECONDS = environment.number("SAMPLE_SECONDS", 60, least=1, most=3600)
