"""The API routes of a service's test request and of its Ingress."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.operations.serializers import ACCEPTED, accepted
from console.web.api.etags import IF_MATCH, if_match, with_etag
from console.web.api.responses import dataclass_response, serializer_for
from ray_mgmt.objects.pages import find_ray_object
from ray_mgmt.serve_address import publishing, send_test
from ray_mgmt.serve_address.serializers import IngressSettings, TestRequest
from ray_mgmt.serve_address.views import find_to_call, find_to_publish


class SendTestRequest(APIView):
    @extend_schema(request=TestRequest, responses=serializer_for(send_test.ShownReply))
    def post(self, request: Request, **route: str) -> Response:
        """Send one request to the service, and get up to 64 KiB of its reply as text. Programs use its `address`."""
        ray = find_to_call(request, route)
        reply = send_test.send_test_request(ray, **TestRequest.checked(request.data).validated_data)
        return dataclass_response(reply)


class Ingress(APIView):
    @extend_schema(responses=serializer_for(publishing.Publication))
    def get(self, request: Request, **route: str) -> Response:
        """The Ingress that publishes this service, or 404."""
        ray = find_ray_object(request, **route)
        if (publication := publishing.publication_of(ray)) is None:
            raise publishing.not_published(ray)
        return with_etag(dataclass_response(publication), publishing.revision_of(publication))

    @extend_schema(request=IngressSettings, responses=ACCEPTED, parameters=[IF_MATCH])
    def put(self, request: Request, **route: str) -> Response:
        """Publish it, or change how. Anyone who reaches the host can call it: the console's tokens do not apply."""
        ray = find_to_publish(request, route)
        given = IngressSettings.checked(request.data).validated_data
        return accepted(publishing.publish(ray, **given, revision=if_match(request)))

    @extend_schema(responses=ACCEPTED)
    def delete(self, request: Request, **route: str) -> Response:
        """Unpublish it."""
        return accepted(publishing.unpublish(find_ray_object(request, **route)))
