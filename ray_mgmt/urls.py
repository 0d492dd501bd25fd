from django.urls import path

from console.core.routes import CLUSTER
from console.logs.api import LogView
from console.logs.panel import LogSocket
from console.operations import bulk
from ray_mgmt.apply import api as apply_api
from ray_mgmt.apply import views as apply_views
from ray_mgmt.changes.api import StopJob, StopRun
from ray_mgmt.changes.bulk import ray_rows
from ray_mgmt.changes.views import stop_run
from ray_mgmt.core.routes import JOB, LIST, ONE, for_each_kind
from ray_mgmt.create import yaml_views
from ray_mgmt.history.pages import RUN
from ray_mgmt.web import api, jobs_api, views
from ray_mgmt.web.logs import find_log

_SCHEDULE_EXPORT = f"{CLUSTER}namespaces/<name:namespace>/schedules/<name:name>/export/"
_TEMPLATE_EXPORT = f"{CLUSTER}namespaces/<name:namespace>/templates/<name:name>/export/"

urlpatterns = [
    path(LIST, views.workload_list, name="ray-list"),
    path(f"{LIST}yaml/", yaml_views.from_yaml, name="ray-yaml"),
    path(f"{LIST}bulk/", bulk.page, {"rows_of": ray_rows}),
    path(ONE, views.detail, name="ray-detail"),
    path(f"{ONE}logs/", views.logs),
    path(f"{ONE}yaml/", views.manifest),
    path(f"{ONE}dashboard/", views.dashboard),
    path(f"{ONE}delete/", views.delete),
    path(f"{RUN}stop/", stop_run),
    path(_SCHEDULE_EXPORT, apply_views.export_schedule),
    path(_TEMPLATE_EXPORT, apply_views.export_template, name="ray-template-export"),
]

api_urlpatterns = [
    path("clusters/<slug:cluster>/manifests/", apply_api.Manifests.as_view()),
    path(_SCHEDULE_EXPORT, apply_api.ScheduleExport.as_view()),
    path(_TEMPLATE_EXPORT, apply_api.TemplateExport.as_view()),
    path(f"{CLUSTER}jobs/", jobs_api.ClusterJobs.as_view()),
    path(JOB, jobs_api.OneJob.as_view()),
    path(f"{JOB}stop/", StopJob.as_view()),
    path(f"{RUN}stop/", StopRun.as_view()),
    *for_each_kind(f"{LIST}bulk/", bulk.Bulk.as_view(rows_of=ray_rows)),
    *for_each_kind(ONE, api.WorkloadDetail.as_view()),
    *for_each_kind(f"{ONE}logs/", LogView.as_view(finder=find_log)),
    *for_each_kind(f"{ONE}deletion/", api.DeletionPreview.as_view()),
    *for_each_kind(f"{ONE}dashboard/", api.DashboardLink.as_view()),
]

socket_urlpatterns = [
    path(f"ws/{ONE}logs/", LogSocket.as_asgi(finder=find_log)),  # type: ignore[arg-type]  # Channels routes with Django's path()
]
