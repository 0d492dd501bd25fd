"""The schemas of uploads."""

import base64
import json
import re
from typing import Any

from django.conf import settings
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from console.web.forms.serializers import Schema
from ray_mgmt.create.uploads.zip_names import ENCODINGS
from raydeck.folder import MAX_BYTES, MAX_FILES
from raydeck.ignore_files import MAX_IGNORE_BYTES

MAX_LISTING_BYTES = 8 * 2**20
_SHA256 = re.compile("[0-9a-f]{64}")


def _checked_listing(listing: Any) -> dict[str, str]:
    if isinstance(listing, dict) and len(listing) > MAX_FILES:
        raise serializers.ValidationError(_("This is past the limit of %(count)d files.") % {"count": MAX_FILES})
    if not (isinstance(listing, dict) and listing and all(_SHA256.fullmatch(str(item)) for item in listing.values())):
        raise serializers.ValidationError(_("Give each file's path with its SHA-256, in lower-case hexadecimal."))
    return {path: str(digest) for path, digest in listing.items()}


class Listing(Schema):
    files = serializers.DictField(help_text="Each file's SHA-256 in hexadecimal, by its path.")

    def validate_files(self, files: Any) -> dict[str, str]:
        return _checked_listing(files)


class FolderPaths(Schema):
    paths = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False, max_length=1000),
        max_length=MAX_FILES,
        help_text="From the working folder. A folder's ends with a slash.",
    )
    ignore_files = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        default=dict,
        help_text="The content of each `.gitignore` and `.rayignore` in Base64, by its path.",
    )

    def validate_ignore_files(self, files: dict[str, str]) -> dict[str, bytes]:
        try:
            return {path: base64.b64decode(text, validate=True) for path, text in files.items()}
        except ValueError:
            raise serializers.ValidationError(_("This is not Base64.")) from None


class IgnoredSerializer(serializers.Serializer[Any]):
    ignored = serializers.ListField(child=serializers.CharField())


class NewUpload(Schema):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        label=_("Files, or one zip"),
        allow_empty=False,
        help_text=_("They become the working folder on every node. Up to 100 MiB."),
        # The form's script keeps to these before it sends anything.
        style={
            "max_mib": MAX_BYTES // 2**20,
            "max_files": MAX_FILES,
            "max_single_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
            "max_ignore_bytes": MAX_IGNORE_BYTES,
        },
    )
    name_encoding = serializers.ChoiceField(
        [("", _("As the zip states")), *ENCODINGS.items()],
        label=_("Encoding of the zip's names"),
        default="",
        allow_blank=True,
        help_text=_("For a zip that does not state it: the language of the Windows that made it."),
    )
    listing = serializers.FileField(
        required=False,
        help_text="The JSON of the `files` that `lookup/` was given. `files` is then one zip, of the missing ones.",
    )

    def validate_listing(self, file: Any) -> dict[str, str]:
        try:
            listing = json.loads(file.read(MAX_LISTING_BYTES))
            json.dumps(listing, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            listing = None
        return _checked_listing(listing)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "listing" in attrs and len(attrs["files"]) > 1:
            raise serializers.ValidationError({"files": _("With a listing, send one zip.")})
        return attrs


class LeftOutSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(help_text="A file, or a folder with a slash at its end.")
    file_count = serializers.IntegerField()
    ignore_file = serializers.CharField(help_text="The one that lists it. Empty for what is always left out.")


class UploadSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="digest")
    size = serializers.IntegerField(help_text="In bytes, zipped.")
    file_count = serializers.IntegerField()
    left_out = LeftOutSerializer(many=True, help_text="The first 1,000 paths that were not stored.")


class LookupSerializer(serializers.Serializer[Any]):
    upload = UploadSerializer(allow_null=True)
    missing = serializers.ListField(child=serializers.CharField(), help_text="The paths to send, if there is none.")
