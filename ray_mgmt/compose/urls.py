from django.urls import path

from console.routes import CLUSTER
from ray_mgmt import create_views
from ray_mgmt.compose import api, views
from ray_mgmt.compose.supplies import SUPPLIES
from ray_mgmt.routes import LIST, ONE, for_each_kind
from ray_mgmt.schemas import FORMS

_NAMESPACE = f"{CLUSTER}namespaces/<name:namespace>/"

urlpatterns = [
    path(f"{LIST}new/", create_views.by_form, name="ray-new"),
    path(f"{LIST}new/from-yaml/", create_views.from_yaml, name="ray-yaml-to-form"),
    path(f"{ONE}export/", views.download),
    path(f"{CLUSTER}templates/", views.gallery, name="ray-templates"),
    path(f"{_NAMESPACE}templates/<name:name>/delete/", views.delete_template, name="ray-template-delete"),
]

api_urlpatterns = [
    *(
        path(f"{start}{plural}/", api.creating(view, schema), {"plural": plural})
        for start, view, schemas in ((CLUSTER, api.Workloads, FORMS), (_NAMESPACE, api.Supplies, SUPPLIES))
        for plural, schema in schemas.items()
    ),
    *for_each_kind(f"{ONE}export/", api.Export.as_view()),
    path(f"{_NAMESPACE}uploads/", api.Uploads.as_view()),
    path(f"{CLUSTER}templates/", api.Templates.as_view()),
    path(f"{CLUSTER}templates/<name:name>/", api.Starter.as_view()),
    path(f"{_NAMESPACE}templates/<name:name>/", api.SavedTemplate.as_view()),
]
