from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from colocation import reclaimed
from colocation.pages import enter
from colocation.priorities import actions
from console.accounts.roles import Role
from console.kube.kinds import PRIORITY_CLASS
from console.mirror.queries import rows
from console.web.forms import Form
from console.web.pages import render_page


def edit(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    access, site = enter(request, cluster, Role.OPERATOR)
    held = actions.read(access, site.cluster, namespace)
    form = Form(request, actions.PriorityClassesSchema, vars(held), revision=held.revision)
    if form.is_valid():
        with form.showing_problems():
            actions.allow(access, site.cluster, namespace, form.cleaned["allowed"], form.revision)
            messages.success(request, _("Saved."))
            return redirect("namespaces", cluster)
    found = rows(site.cluster, PRIORITY_CLASS.name).exclude(name__startswith="system-")
    classes = sorted(found.exclude(name=reclaimed.CLASS_NAME), key=lambda row: -row.summary["value"])
    context = {"form": form, "namespace": namespace, "classes": classes}
    return render_page(request, "colocation/priority_classes.html", context, site.cluster, section="namespaces")
