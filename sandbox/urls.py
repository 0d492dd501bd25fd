from django.urls import URLPattern, path

from sandbox.views import SandboxDetail

urlpatterns: list[URLPattern] = []

api_urlpatterns = [path("sandbox/", SandboxDetail.as_view())]
