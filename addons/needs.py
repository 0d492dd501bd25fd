"""What the charts in the catalogue need with their default settings. A plan checks what other settings render."""

from addons.catalog import CATALOG
from console.clusters.needs import Feature, need
from console.kube import kinds
from console.kube.kinds import Kind

_IN_CHARTS = (
    kinds.NAMESPACE,
    kinds.CRD,
    kinds.DEPLOYMENT,
    kinds.DAEMON_SET,
    kinds.JOB,
    kinds.SERVICE,
    kinds.CONFIG_MAP,
    kinds.SECRET,
    kinds.SERVICE_ACCOUNT,
    kinds.ROLE,
    kinds.ROLE_BINDING,
    kinds.CLUSTER_ROLE,
    kinds.CLUSTER_ROLE_BINDING,
    kinds.MUTATING_WEBHOOKS,
    kinds.VALIDATING_WEBHOOKS,
    kinds.PRIORITY_CLASS,
)

for _kind in _IN_CHARTS:
    # Helm lists and watches a hook until it has run, and what it has deleted until it has gone.
    need(Feature.ADDONS, _kind, "get", "list", "watch", "create", "patch", "delete")
need(Feature.ADDONS, kinds.SECRET, "update")
# Kubernetes lets nobody grant rights that they lack, without these two.
for _kind in (kinds.ROLE, kinds.CLUSTER_ROLE):
    need(Feature.ADDONS, _kind, "bind", "escalate")
# Before a CRD goes, its objects are counted, copied and freed of finalizers.
for _group in (group for addon in CATALOG.values() for group in addon.traces.api_groups):
    need(Feature.ADDONS, Kind(f"{_group}/*", "*", "*"), "get", "list", "patch", "delete")
