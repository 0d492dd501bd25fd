import logging

from django.utils import timezone

from console.core.celery import app
from console.core.problems import Problem
from ray_mgmt.schedules import firing
from ray_mgmt.schedules.models import Schedule, Tick

logger = logging.getLogger(__name__)


@app.task
def beat() -> None:
    now = timezone.now()
    for schedule in Schedule.objects.filter(next_at__lte=now).defer("template"):
        try:
            firing.claim(schedule, now)
        except Exception:
            logger.exception("Could not claim the ticks of %s", schedule)
    waiting = Tick.objects.filter(state=Tick.State.WAITING, schedule__busy_until__lte=now)
    for schedule_id in set(waiting.values_list("schedule", flat=True)):
        fire.apply_async((schedule_id,), expires=60)


@app.task
def fire(schedule_id: int) -> None:
    firing.fire(schedule_id, timezone.now())


@app.task
def tidy() -> None:
    for schedule in Schedule.objects.select_related("cluster").defer("template"):
        try:
            firing.enforce_retention(schedule, timezone.now())
        except Problem as problem:
            logger.warning("Could not delete the old jobs of %s: %s", schedule, problem)
