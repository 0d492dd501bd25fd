from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from console.core.routes import collect
from console.web.api.errors import UnknownRoute

handler500 = "console.web.api.errors.server_error"

urlpatterns = [
    *collect("urlpatterns"),
    path("api/v1/", include(collect("api_urlpatterns"))),
    re_path(r"^api/", UnknownRoute.as_view()),
    # One sign-in page serves the admin panel too.
    path("admin/login/", login_not_required(RedirectView.as_view(pattern_name="sign-in", query_string=True))),
    path("admin/", admin.site.urls),
]
