"""The API routes of uploads."""

from drf_spectacular.utils import extend_schema
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.roles import Role
from console.web.api.parsers import JSONParser
from console.web.pages.rendering import locate
from ray_mgmt.create.uploads import archives, serializers, storage
from ray_mgmt.create.uploads.zip_directory import limiting_memory

_LISTED_FILE_BYTES = 100
"""About what a path and its SHA-256 take."""


class ListingParser(JSONParser):
    max_bytes = serializers.MAX_LISTING_BYTES


class Uploads(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=serializers.NewUpload, responses={201: serializers.UploadSerializer})
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        """Keep files, or the content of one zip, for a job's `upload`. With a `listing`, only what has changed."""
        access, found = locate(request, cluster)
        access.require(Role.DEVELOPER, found, namespace)
        # The listing is parsed in its turn too, since it takes several times its size.
        with limiting_memory(sum(file.size for file in request.FILES.getlist("listing")) // _LISTED_FILE_BYTES):
            given = serializers.NewUpload.checked(request.data).validated_data
            if "listing" in given:
                kept = storage.upload_changes(access, found, namespace, given.pop("listing"), given["files"][0])
            else:
                files = [(file.name, file) for file in given["files"]]
                kept = storage.upload(access, found, namespace, files, given["name_encoding"])
        return Response(serializers.UploadSerializer(kept).data, status=201)


class UploadLookup(APIView):
    parser_classes = [ListingParser]

    @extend_schema(request=serializers.Listing, responses=serializers.LookupSerializer)
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        """Find the upload that has just these files, or else which of them have to be sent."""
        access, found = locate(request, cluster)
        access.require(Role.DEVELOPER, found, namespace)
        listing = serializers.Listing.checked(request.data).validated_data["files"]
        return Response(serializers.LookupSerializer(storage.look_up(access, found, namespace, listing)).data)


class IgnoredPaths(APIView):
    parser_classes = [ListingParser]

    @extend_schema(request=serializers.FolderPaths, responses=serializers.IgnoredSerializer)
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        """Say which of these paths an upload would leave out. Nothing is stored."""
        access, found = locate(request, cluster)
        access.require(Role.DEVELOPER, found, namespace)
        given = serializers.FolderPaths.checked(request.data).validated_data
        return Response({"ignored": archives.ignored_among(**given)})
