from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from colocation.core.nodes import Node, node_rows
from colocation.core.pages import locate_koordinator, render_tab, url_of
from colocation.core.proposals import reviewed
from colocation.policy import actions, history, known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.delivery import deliveries
from colocation.policy.edits import pools_of
from colocation.policy.effective import of_cluster
from colocation.policy.form import form_for
from colocation.policy.validation import check
from console.accounts.roles import Role
from console.operations.views import follow
from console.web.pages.pagination import page_of

_TAB = "colocation-policy"


def policy(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, koordinator = locate_koordinator(request, cluster)
    stored, nodes = PolicyConfigMaps.mirrored(koordinator), [Node(row) for row in node_rows(koordinator.cluster)]
    every = sorted(deliveries(koordinator.cluster, stored.policy), key=lambda item: item.state == "delivered")
    context = {
        "settings": of_cluster(stored.policy).worth_showing,
        "pools": [
            (pool, sum(pool.selector.matches(node.row.labels) for node in nodes)) for pool in pools_of(stored.policy)
        ],
        "findings": check(koordinator, stored.policy, stored.policy, {node.name: node.row.labels for node in nodes}),
        "drift": history.drift(stored),
        "last": history.revisions(koordinator.cluster).defer("policy").first(),
        "page": page_of(request, every),
        "presets": known_settings.PRESETS,
    }
    return render_tab(request, koordinator, "policy", _TAB, **context)


def edit(request: HttpRequest, cluster: str, pool: bool = False) -> HttpResponse:
    access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
    form = form_for(request, actions.editable(access, koordinator), pool=pool)
    page = partial(render_tab, request, koordinator, "policy_form", _TAB, is_pool=pool, presets=known_settings.PRESETS)
    return reviewed(request, form, lambda: actions.propose(access, koordinator, form.edit, form.revision), page)


def past(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, koordinator = locate_koordinator(request, cluster)
    page = page_of(request, history.past_policies(koordinator.cluster), 20)
    return render_tab(
        request, koordinator, "policy_history", _TAB, page=page, present=PolicyConfigMaps.mirrored(koordinator).policy
    )


def revert(request: HttpRequest, cluster: str, number: int) -> HttpResponse:
    access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
    proposal = actions.propose_revert(access, koordinator, number)
    if proposal.was_reviewed(request):
        return follow(proposal.start())
    return render_tab(request, koordinator, "policy_revert", _TAB, proposal=proposal, number=number)


@require_POST
def accept_drift(request: HttpRequest, cluster: str) -> HttpResponse:
    access, koordinator = locate_koordinator(request, cluster, Role.OPERATOR)
    actions.accept_drift(access, koordinator)
    return redirect(url_of(koordinator, _TAB))
