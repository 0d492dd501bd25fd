"""The API call that each of this app's forms stands for."""

from console.cluster_management import namespace_views, views
from console.cluster_management.namespaces import NewNamespace
from console.cluster_management.serializers import ClusterChange, NewCluster, NewWaiver
from console.web.forms.api_calls import CLUSTER, NAMESPACE, plainly

FORMS = [
    (views.add, plainly("POST", "clusters/", NewCluster)),
    (views.edit, plainly("PATCH", CLUSTER, ClusterChange)),
    (views.remove, plainly("DELETE", CLUSTER)),
    (views.erase, plainly("DELETE", "removed-clusters/{id}/")),
    (namespace_views.new_namespace, plainly("POST", f"{CLUSTER}namespaces/", NewNamespace)),
    (namespace_views.waive, plainly("POST", f"{NAMESPACE}pod-security/waiver/", NewWaiver)),
]
