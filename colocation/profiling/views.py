from collections.abc import Mapping
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from colocation.core.proposals import reviewed
from colocation.profiling import actions, queries
from colocation.profiling.recommender import FEWEST_ROUNDS
from colocation.workloads.registry import find_workload, source_of
from console.accounts.roles import Role
from console.clusters.models import Cluster
from console.core.problems import Refused
from console.kube import kinds
from console.mirror.freshness import freshness
from console.web.forms.form import Form, Refusable
from console.web.forms.serializers import findings_of
from console.web.pages.pagination import page_of
from console.web.pages.rendering import locate, render_page


def buffer_in(given: Mapping[str, Any], cluster: Cluster) -> int:
    """The cluster's own, unless another is asked for."""
    schema = actions.BufferSchema(
        data={key: given[key] for key in ["buffer_percent"] if given.get(key) not in (None, "")}
    )
    if not schema.is_valid():
        raise Refused(findings_of(schema.errors))
    return int(schema.validated_data.get("buffer_percent", queries.profiling_of(cluster).buffer_percent))


def _show(request: HttpRequest, cluster: Cluster, template: str, **context: Any) -> HttpResponse:
    context |= {"profiling": queries.profiling_of(cluster), "fewest_rounds": FEWEST_ROUNDS}
    context["freshness"] = freshness(cluster, kinds.POD.name)
    return render_page(request, f"colocation/profiling/{template}.html", context, cluster, section="profiling")


def overview(request: HttpRequest, cluster: str) -> HttpResponse:
    access, found = locate(request, cluster)
    workloads, buffer = queries.profiled_workloads(access, found), buffer_in(request.GET, found)
    every, by_identity = queries.recommendations(found, workloads, buffer), {item.identity: item for item in workloads}
    page = page_of(request, every)
    shown = [
        (item, by_identity[item.namespace, item.kind, item.name, item.group].url("profiling-workload", found))
        for item in page
    ]
    has_acks = any(item.by_ack for item in every)
    has_data = has_acks or any(item.rounds for item in every)
    return _show(
        request,
        found,
        "list",
        page=page,
        shown=shown,
        totals=queries.totals(every),
        buffer=buffer,
        has_acks=has_acks,
        has_data=has_data,
    )


def configure(request: HttpRequest, cluster: str) -> HttpResponse:
    access, found = locate(request, cluster)
    access.require(Role.OPERATOR, found)
    held = queries.profiling_of(found)
    form = Form(request, actions.ProfilingSchema, vars(held), revision=actions.settings_revision(held))
    if form.is_valid():
        with form.showing_problems():
            actions.configure(access, found, form.cleaned, form.revision)
            return redirect("profiling", cluster)
    return _show(request, found, "settings", form=form)


def workload(request: HttpRequest, cluster: str, namespace: str, kind: str, name: str) -> HttpResponse:
    access, found = locate(request, cluster)
    chosen = find_workload(access, found, namespace, kind, name, request.GET.get("group", ""))
    buffer = buffer_in(request.GET, found)
    role = source_of(chosen).role
    if request.method == "POST":
        access.require(role, found, namespace)
    advised = queries.recommendations(found, [chosen], buffer)
    context = {
        "workload": chosen,
        "buffer": buffer,
        "recommendations": advised,
        "has_acks": any(item.by_ack for item in advised),
        "usage_url": chosen.url("api-workload-profile", found),
        "may_apply": access.can(role, found, namespace),
    }
    page = partial(_show, request, found, "workload", **context)
    return reviewed(request, Refusable(), lambda: actions.propose(access, found, chosen, buffer), page)
