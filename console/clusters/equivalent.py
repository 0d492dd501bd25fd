from console.clusters import namespace_views, views
from console.clusters.namespaces import NewNamespace
from console.clusters.schemas import ClusterChange, NewCluster, NewWaiver
from console.equivalents.call import CLUSTER, NAMESPACE, plainly

FORMS = [
    (views.add, plainly("POST", "clusters/", NewCluster)),
    (views.edit, plainly("PATCH", CLUSTER, ClusterChange)),
    (views.remove, plainly("DELETE", CLUSTER)),
    (views.erase, plainly("DELETE", "removed-clusters/{id}/")),
    (namespace_views.new_namespace, plainly("POST", f"{CLUSTER}namespaces/", NewNamespace)),
    (namespace_views.waive, plainly("POST", f"{NAMESPACE}pod-security/waiver/", NewWaiver)),
]
