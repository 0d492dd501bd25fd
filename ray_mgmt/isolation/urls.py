from django.urls import path

from console.routes import CLUSTER
from ray_mgmt.isolation import api, views

urlpatterns = [
    path(f"{CLUSTER}isolation/", views.isolation, name="isolation"),
    path(f"{CLUSTER}isolation/apply/", views.apply_policies, name="isolation-apply"),
    path(f"{CLUSTER}isolation/test/", views.network_test, name="isolation-test"),
]

api_urlpatterns = [
    path(f"{CLUSTER}isolation/", api.IsolationDetail.as_view()),
    path(f"{CLUSTER}isolation/apply/", api.ApplyPolicies.as_view()),
    path(f"{CLUSTER}isolation/test/", api.TestEnforcement.as_view()),
]
