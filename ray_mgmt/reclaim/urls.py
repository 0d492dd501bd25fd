from django.urls import path

from console.core.routes import CLUSTER
from ray_mgmt.core.routes import ONE, for_each_kind
from ray_mgmt.reclaim import views

_SWITCH, _EDITABLE = f"{ONE}groups/<str:group>/reclaimed/", ["rayclusters", "rayservices"]

urlpatterns = for_each_kind(_SWITCH, views.switch, _EDITABLE)

api_urlpatterns = [
    path(f"{CLUSTER}reclaimed-room/", views.Capacity.as_view()),
    *for_each_kind(f"{ONE}reclaimed/", views.Report.as_view()),
    *for_each_kind(_SWITCH, views.Switch.as_view(), _EDITABLE),
]
