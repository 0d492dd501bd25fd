"""Clearing the parameters of ended operations, and deleting old operations with their logs."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, ManyToOneRel, OuterRef, QuerySet
from django.db.models.fields.json import KeyTextTransform
from django.utils import timezone

from console.database.batches import batches, key_batches
from console.mirror.models import MirroredObject
from console.operations.models import LogLine, Operation, without_params

RETRY_WITHIN = timedelta(hours=24)
"""Manifests may hold secrets as literal values, and the checks that a request passed go out of date."""
_OPERATION_ANNOTATION = "raydeck.io/operation"
_BATCH = 50


def enforce() -> None:
    now = timezone.now()
    for keys in key_batches(Operation.objects.filter(retryable=True, finished_at__lt=now - RETRY_WITHIN)):
        Operation.objects.filter(pk__in=keys).update(**without_params())
    expired = _unreferenced(Operation.objects.filter(finished_at__lt=now - timedelta(days=settings.OPERATION_DAYS)))
    for keys in batches(list(expired.order_by().values_list("pk", flat=True)), _BATCH):
        batch = list(Operation.objects.filter(pk__in=keys).values_list("pk", "cluster", "target"))
        origins = _origins(batch)
        expired.filter(pk__in=[pk for pk, _cluster, _target in batch if str(pk) not in origins]).only("pk").delete()


def _unreferenced(operations: QuerySet[Operation]) -> QuerySet[Operation]:
    """Leaves out the operations that another table points at, such as an add-on's history or a copy of leftovers."""
    for relation in Operation._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and relation.related_model not in {LogLine, Operation}:
            pointing = relation.field.model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            operations = operations.exclude(Exists(pointing))
    return operations


def _origins(batch: Sequence[tuple[UUID, int | None, str]]) -> set[str]:
    """The operations that made the objects which these targets name. They say who a job's later runs belong to."""
    named = [target.split("/")[-2:] for _pk, _cluster, target in batch]
    found = MirroredObject.objects.filter(
        cluster__in={cluster for _pk, cluster, _target in batch},
        kind__in={parts[0] for parts in named},
        name__in={parts[-1] for parts in named},
    )
    return set(found.values_list(KeyTextTransform(_OPERATION_ANNOTATION, "body__metadata__annotations"), flat=True))
