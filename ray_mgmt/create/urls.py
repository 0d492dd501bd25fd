from django.urls import path

from console.core.routes import CLUSTER
from ray_mgmt.core.routes import LIST, ONE, for_each_kind
from ray_mgmt.create import api, views
from ray_mgmt.create.secrets_and_volumes import REFERENCED_KINDS
from ray_mgmt.create.serializers import FORMS
from ray_mgmt.create.uploads import api as uploads_api

_NAMESPACE = f"{CLUSTER}namespaces/<name:namespace>/"

urlpatterns = [
    path(f"{LIST}new/", views.by_form, name="ray-new"),
    path(f"{LIST}new/from-yaml/", views.from_yaml, name="ray-yaml-to-form"),
    path(f"{ONE}export/", views.download),
    path(f"{CLUSTER}templates/", views.gallery, name="ray-templates"),
    path(f"{_NAMESPACE}templates/<name:name>/delete/", views.delete_template, name="ray-template-delete"),
]

api_urlpatterns = [
    *(
        path(f"{start}{plural}/", api.creating(view, schema), {"plural": plural})
        for start, view, schemas in (
            (CLUSTER, api.Workloads, FORMS),
            (_NAMESPACE, api.ReferencedObjects, REFERENCED_KINDS),
        )
        for plural, schema in schemas.items()
    ),
    *for_each_kind(f"{ONE}export/", api.Export.as_view()),
    path(f"{_NAMESPACE}choices/", api.NamespaceChoices.as_view()),
    path(f"{CLUSTER}volcano-queues/", api.VolcanoQueues.as_view()),
    path(f"{CLUSTER}gpu-kinds/", api.GpuKinds.as_view()),
    path(f"{_NAMESPACE}uploads/", uploads_api.Uploads.as_view()),
    path(f"{_NAMESPACE}uploads/lookup/", uploads_api.UploadLookup.as_view()),
    path(f"{_NAMESPACE}uploads/ignored/", uploads_api.IgnoredPaths.as_view()),
    path(f"{CLUSTER}templates/", api.Templates.as_view()),
    path(f"{CLUSTER}templates/<name:name>/", api.Starter.as_view()),
    path(f"{_NAMESPACE}templates/<name:name>/", api.SavedTemplate.as_view()),
]
