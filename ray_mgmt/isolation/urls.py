from django.urls import path

from console.core.routes import CLUSTER
from ray_mgmt.isolation import views

urlpatterns = [
    path(f"{CLUSTER}isolation/", views.isolation, name="isolation"),
    path(f"{CLUSTER}isolation/apply/", views.apply_policies, name="isolation-apply"),
    path(f"{CLUSTER}isolation/test/", views.network_test, name="isolation-test"),
]

api_urlpatterns = [
    path(f"{CLUSTER}isolation/", views.IsolationDetail.as_view()),
    path(f"{CLUSTER}isolation/apply/", views.ApplyPolicies.as_view()),
    path(f"{CLUSTER}isolation/test/", views.TestEnforcement.as_view()),
]
