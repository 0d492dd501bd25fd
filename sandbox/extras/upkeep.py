"""Providing the extras that the settings ask for, in the background, so that none delays or fails the start."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from django.conf import settings

from console.kube.client import Client
from console.kube.errors import KubeError
from sandbox.core import images
from sandbox.core.commands import EXPECTED_FAILURES
from sandbox.extras import gpus, metrics_server, volumes

logger = logging.getLogger(__name__)

_ROUND_SECONDS = 3


def start(kube: Client, kubectl: Path, say: Callable[[str], None]) -> None:
    for work in (partial(_keep_volumes_and_gpus, kube), partial(_settle_metrics_server, kube, kubectl, say)):
        threading.Thread(target=work, daemon=True).start()


def _keep_volumes_and_gpus(kube: Client) -> None:
    _insist(lambda: volumes.add_storage_class(kube))
    while True:
        # Again and again, since a kubelet that restarts sets its node's GPUs to zero.
        _attempt(lambda: gpus.offer(kube, settings.SANDBOX_GPUS))
        _attempt(lambda: volumes.provision(kube))
        time.sleep(_ROUND_SECONDS)


def _settle_metrics_server(kube: Client, kubectl: Path, say: Callable[[str], None]) -> None:
    if not settings.SANDBOX_METRICS_SERVER:
        _insist(lambda: metrics_server.remove(kube))
        return
    if not images.is_published(metrics_server.image()):
        say(f"Building {metrics_server.image()}; this can take minutes, once.")
    try:
        objects = metrics_server.build(kubectl)
    except EXPECTED_FAILURES as error:
        say(f"{error} Restart the console to try again.")
    else:
        _insist(lambda: metrics_server.install(kube, objects))
        say("metrics-server is installed.")


def _insist(work: Callable[[], None]) -> None:
    while not _attempt(work):
        time.sleep(_ROUND_SECONDS)


def _attempt(work: Callable[[], None]) -> bool:
    """After a restart, an add-on's webhook may refuse changes until its pod runs again."""
    try:
        work()
    except (KubeError, OSError) as error:
        is_transient = isinstance(error, KubeError) and error.is_transient
        logger.log(logging.INFO if is_transient else logging.WARNING, "The sandbox will try again: %s", error)
        return False
    return True
