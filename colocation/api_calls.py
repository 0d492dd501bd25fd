"""The API request that each colocation form is equivalent to."""

from django.http import HttpRequest

from colocation.core.pages import locate_koordinator
from colocation.descheduling import views as descheduling
from colocation.descheduling.pod_migration import MoveSchema
from colocation.policy import views as policy
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.form import form_for
from colocation.priorities import views as priorities
from colocation.priorities.actions import PriorityClassesSchema
from colocation.profiles import views as profiles
from colocation.profiles.actions import NewProfileSchema, ProfileSchema
from colocation.profiling import views as profiling
from colocation.profiling.actions import ProfilingSchema
from colocation.quotas import views as quotas
from colocation.quotas.actions import NewQuotaSchema, QuotaSchema
from colocation.workloads import qos
from colocation.workloads import views as workloads
from colocation.workloads.registry import find_workload
from colocation.workloads.resizing import ResizeSchema
from console.accounts.roles import Role
from console.web.forms.api_calls import CLUSTER, NAMESPACE, Call, form_values, query_of, simple_call

_HERE = f"{CLUSTER}colocation/"


def _policy(request: HttpRequest, cluster: str, pool: bool = False) -> Call:
    """The call holds only the sections that change."""
    stored = PolicyConfigMaps.mirrored(locate_koordinator(request, cluster, Role.OPERATOR)[1])
    before, after = stored.policy, form_for(request, stored, pool=pool).edit(stored.policy)
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    return Call("PUT", f"{_HERE}policy/".format(cluster=cluster), changed)


def _qos(request: HttpRequest, cluster: str, **route: str) -> Call:
    access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
    workload = find_workload(access, koordinator.cluster, **route, group=request.GET.get("group", ""))
    body = workloads.changes_by_form(
        form_values(request, qos.QosSchema), qos.read(workload.template, koordinator.dialect)
    )
    path = f"{_HERE}workloads/{{namespace}}/{{kind}}/{{name}}/".format(cluster=cluster, **route)
    return Call("PATCH", path, body, query_of(request, "group"))


def _profile(request: HttpRequest, cluster: str, name: str = "") -> Call:
    body = form_values(request, ProfileSchema if name else NewProfileSchema)
    return Call("PUT", f"{_HERE}profiles/{{name}}/".format(cluster=cluster, name=body.pop("name", name)), body)


def _quota(request: HttpRequest, cluster: str, namespace: str = "", name: str = "") -> Call:
    body = form_values(request, QuotaSchema if name else NewQuotaSchema)
    place = {"cluster": cluster, "namespace": body.pop("namespace", namespace), "name": body.pop("name", name)}
    return Call("PUT", f"{_HERE}quotas/{{namespace}}/{{name}}/".format(**place), body)


def _quota_deletion(request: HttpRequest, **route: str) -> Call:
    force = {"force": "true"} if request.POST.get("force") else {}
    return Call("DELETE", f"{_HERE}quotas/{{namespace}}/{{name}}/".format(**route), None, force)


FORMS = [
    (policy.edit, _policy),
    (workloads.edit_qos, _qos),
    (workloads.resize, simple_call("POST", f"{_HERE}resize/", ResizeSchema)),
    (profiles.edit, _profile),
    (quotas.edit, _quota),
    (quotas.delete, _quota_deletion),
    (priorities.edit, simple_call("PUT", f"{NAMESPACE}priority-classes/", PriorityClassesSchema)),
    (descheduling.move, simple_call("POST", f"{_HERE}migrations/", MoveSchema)),
    (profiling.configure, simple_call("PATCH", f"{CLUSTER}profiling/", ProfilingSchema)),
]
