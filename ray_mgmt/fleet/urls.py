from django.urls import path

from console.web.live.sockets import AllClustersSocket
from ray_mgmt.fleet import api, views

urlpatterns = [
    path("ray-overview/", views.overview, name="fleet-overview"),
    path("rayjobs/", views.jobs, name="fleet-jobs"),
]

api_urlpatterns = [
    path("ray-overview/", api.FleetOverview.as_view()),
    path("rayjobs/", api.FleetRayJobs.as_view()),
    path("jobs/", api.FleetJobs.as_view()),
]

socket_urlpatterns = [
    path("ws/all-clusters/live/", AllClustersSocket.as_asgi()),  # type: ignore[arg-type]  # Channels routes with Django's path()
]
