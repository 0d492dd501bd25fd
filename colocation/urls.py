from django.urls import path

from colocation.descheduling import views as descheduling
from colocation.features import views as features
from colocation.policy import api as policy_api
from colocation.policy import views as policy
from colocation.priorities import views as priorities
from colocation.profiles import views as profiles
from colocation.profiling import api as profiling_api
from colocation.profiling import views as profiling
from colocation.quotas import api as quotas_api
from colocation.quotas import views as quotas
from colocation.usage import api as usage_api
from colocation.usage import views as usage
from colocation.workloads import api as workloads_api
from colocation.workloads import views as workloads
from console.core.routes import CLUSTER

_HERE, _PROFILING = f"{CLUSTER}colocation/", f"{CLUSTER}profiling/"
_WORKLOAD = "workloads/<name:namespace>/<slug:kind>/<name:name>/"
_QUOTA = f"{_HERE}quotas/<name:namespace>/<name:name>/"
_PRIORITY_CLASSES = f"{CLUSTER}namespaces/<name:namespace>/priority-classes/"

urlpatterns = [
    path(_HERE, usage.overview, name="colocation"),
    path(f"{_HERE}nodes/<name:name>/", usage.node, name="colocation-node"),
    path(f"{_HERE}features/", features.features, name="colocation-features"),
    path(f"{_HERE}policy/", policy.policy, name="colocation-policy"),
    path(f"{_HERE}policy/edit/", policy.edit, name="colocation-policy-edit"),
    path(f"{_HERE}policy/pool/", policy.edit, {"pool": True}, name="colocation-pool"),
    path(f"{_HERE}policy/history/", policy.past, name="colocation-history"),
    path(f"{_HERE}policy/history/<int:number>/revert/", policy.revert, name="colocation-revert"),
    path(f"{_HERE}policy/drift/accept/", policy.accept_drift, name="colocation-accept-drift"),
    path(f"{_HERE}workloads/", workloads.workloads, name="colocation-workloads"),
    path(f"{_HERE}{_WORKLOAD}", workloads.edit_qos, name="colocation-qos"),
    path(f"{_HERE}resize/", workloads.resize, name="colocation-resize"),
    path(f"{_HERE}profiles/", profiles.profiles, name="colocation-profiles"),
    path(f"{_HERE}new-profile/", profiles.edit, name="colocation-profile-new"),
    path(f"{_HERE}profiles/<name:name>/", profiles.edit, name="colocation-profile"),
    path(f"{_HERE}profiles/<name:name>/delete/", profiles.delete, name="colocation-profile-delete"),
    path(f"{_HERE}quotas/", quotas.quotas, name="colocation-quotas"),
    path(f"{_HERE}new-quota/", quotas.edit, name="colocation-quota-new"),
    path(_QUOTA, quotas.edit, name="colocation-quota"),
    path(f"{_QUOTA}delete/", quotas.delete, name="colocation-quota-delete"),
    path(f"{_HERE}migrations/", descheduling.migrations, name="colocation-migrations"),
    path(f"{_HERE}migrations/new/", descheduling.move, name="colocation-move"),
    path(f"{_HERE}migrations/dry-run/", descheduling.dry_run, name="colocation-dry-run"),
    path(_PRIORITY_CLASSES, priorities.edit, name="priority-classes"),
    path(_PROFILING, profiling.overview, name="profiling"),
    path(f"{_PROFILING}settings/", profiling.configure, name="profiling-settings"),
    path(f"{_PROFILING}{_WORKLOAD}", profiling.workload, name="profiling-workload"),
]

api_urlpatterns = [
    path(f"{_HERE}usage/", usage_api.Usage.as_view(), name="api-usage"),
    path(f"{_HERE}nodes/", usage_api.Nodes.as_view()),
    path(f"{_HERE}nodes/<name:name>/", usage_api.NodeDetail.as_view()),
    path(f"{_HERE}evictions/", usage_api.Evictions.as_view()),
    path(f"{_HERE}features/", features.Features.as_view()),
    path(f"{_HERE}policy/", policy_api.PolicyView.as_view()),
    path(f"{_HERE}policy/nodes/", policy_api.Deliveries.as_view()),
    path(f"{_HERE}policy/history/", policy_api.History.as_view()),
    path(f"{_HERE}policy/history/<int:number>/revert/", policy_api.Revert.as_view()),
    path(f"{_HERE}policy/drift/", policy_api.Drift.as_view()),
    path(f"{_HERE}workloads/", workloads_api.Workloads.as_view()),
    path(f"{_HERE}{_WORKLOAD}", workloads_api.Qos.as_view()),
    path(f"{_HERE}resize/", workloads_api.Resize.as_view()),
    path(f"{_HERE}profiles/", profiles.Profiles.as_view()),
    path(f"{_HERE}profiles/<name:name>/", profiles.Profile.as_view()),
    path(f"{_HERE}quotas/", quotas_api.Quotas.as_view()),
    path(_QUOTA, quotas_api.Quota.as_view()),
    path(f"{_HERE}migrations/", descheduling.Migrations.as_view()),
    path(f"{_HERE}migrations/dry-run/", descheduling.DryRun.as_view()),
    path(_PRIORITY_CLASSES, priorities.PriorityClassesView.as_view()),
    path(_PROFILING, profiling_api.Settings.as_view()),
    path(f"{_PROFILING}recommendations/", profiling_api.Recommendations.as_view()),
    path(f"{_PROFILING}{_WORKLOAD}", profiling_api.OfWorkload.as_view(), name="api-workload-profile"),
]
