from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from colocation.core.nodes import nodes_of
from colocation.core.pages import locate_koordinator, render_tab
from colocation.policy import known_settings
from colocation.policy.config_maps import PolicyConfigMaps
from colocation.policy.effective import of_cluster, on_node
from colocation.usage.models import Eviction
from colocation.usage.queries import Balances, node_balance
from console.web.pages.pagination import page_of

_RANGES = {"3h": _("3 hours"), "2d": _("2 days"), "30d": _("30 days")}
_RESOURCES = {"cpu": _("CPU"), "memory": _("Memory")}
_EVICTIONS_SHOWN = 20


def overview(request: HttpRequest, cluster: str) -> HttpResponse:
    _access, koordinator = locate_koordinator(request, cluster)
    context = {
        "page": page_of(request, Balances.of(koordinator)),
        "is_lending": of_cluster(PolicyConfigMaps.mirrored(koordinator).policy)[known_settings.LENDING],
        "evictions": Eviction.objects.filter(cluster=koordinator.cluster)[:_EVICTIONS_SHOWN],
    }
    return render_tab(request, koordinator, "usage", "colocation", **context, **_ranges(request))


def node(request: HttpRequest, cluster: str, name: str) -> HttpResponse:
    _access, koordinator = locate_koordinator(request, cluster)
    balance, policy = node_balance(koordinator, name), PolicyConfigMaps.mirrored(koordinator).policy
    found = nodes_of(koordinator.cluster, [name])
    own = on_node(policy, found[0]) if found else of_cluster(policy)
    context = {
        "node": balance,
        "balances": [balance],
        "pods": sorted((pod for item in found for pod in item.pods), key=lambda pod: (pod.colocation.qos, pod[:2])),
        "pools": own.pools,
        "settings": own.worth_showing,
        "evictions": Eviction.objects.filter(cluster=koordinator.cluster, node=name)[:_EVICTIONS_SHOWN],
    }
    return render_tab(request, koordinator, "node", "colocation", **context, **_ranges(request))


def _ranges(request: HttpRequest) -> dict[str, object]:
    chosen = request.GET.get("range")
    return {"ranges": _RANGES, "range": chosen if chosen in _RANGES else "3h", "resources": _RESOURCES}
