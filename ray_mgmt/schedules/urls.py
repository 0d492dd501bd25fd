from django.urls import path

from console.core.routes import CLUSTER
from console.operations import bulk
from ray_mgmt.schedules import api, views
from ray_mgmt.schedules.actions import schedule_rows

_LIST = f"{CLUSTER}schedules/"
_ONE = f"{CLUSTER}namespaces/<name:namespace>/schedules/<name:name>/"

urlpatterns = [
    path(_LIST, views.schedule_list, name="schedules"),
    path(f"{_LIST}new/", views.new, name="schedule-new"),
    path(f"{_LIST}bulk/", bulk.page, {"rows_of": schedule_rows}),
    path(_ONE, views.detail, name="schedule"),
    path(f"{_ONE}edit/", views.edit),
    path(f"{_ONE}pause/", views.set_paused, {"paused": True}),
    path(f"{_ONE}resume/", views.set_paused, {"paused": False}),
    path(f"{_ONE}run/", views.run_now),
    path(f"{_ONE}delete/", views.delete),
]

api_urlpatterns = [
    path(_LIST, api.ScheduleList.as_view()),
    path(f"{_LIST}bulk/", bulk.Bulk.as_view(rows_of=schedule_rows)),
    path(_ONE, api.ScheduleDetail.as_view()),
    path(f"{_ONE}run/", api.RunNow.as_view()),
    path(f"{_ONE}ticks/", api.TickList.as_view()),
]
