"""The API call that each of this app's forms stands for."""

from console.cluster_management import namespace_views, views
from console.cluster_management.namespaces import NewNamespace
from console.cluster_management.serializers import ClusterChange, NewCluster, NewWaiver
from console.web.forms.api_calls import CLUSTER, NAMESPACE, simple_call

FORMS = [
    (views.add, simple_call("POST", "clusters/", NewCluster)),
    (views.edit, simple_call("PATCH", CLUSTER, ClusterChange)),
    (views.remove, simple_call("DELETE", CLUSTER)),
    (views.erase, simple_call("DELETE", "removed-clusters/{id}/")),
    (namespace_views.new_namespace, simple_call("POST", f"{CLUSTER}namespaces/", NewNamespace)),
    (namespace_views.waive, simple_call("POST", f"{NAMESPACE}pod-security/waiver/", NewWaiver)),
]
