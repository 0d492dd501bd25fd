"""Helm's post-renderer. It keeps out of a release what no upgrade or rollback may touch: CRDs, and the data of the
ConfigMaps that are named as arguments. It also amends the chart where no value can, as its first argument says.

Helm runs this file by its path, so it imports nothing of the console.
"""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any, TypedDict

import yaml


class DaemonSetEdit(TypedDict):
    arguments: list[str]
    """Added to those of its first container."""
    without_host_paths: list[str]


class Amendments(TypedDict, total=False):
    daemon_sets: dict[str, DaemonSetEdit]
    """By name."""
    objects: list[dict[str, Any]]
    """Added to the release."""
    without_kinds: list[str]
    webhooks_only_for: list[str]
    """API groups and resources. A webhook for none of them is left out."""


def amended(manifest: str, amendments: Amendments) -> str:
    edited = (
        _with_webhooks_for(_edited(text, amendments.get("daemon_sets", {})), amendments.get("webhooks_only_for"))
        for text in _documents(manifest.removesuffix("\n") + "\n")
        if not any(_is(kind, text) for kind in amendments.get("without_kinds", []))
    )
    return "---\n".join([*edited, *map(yaml.safe_dump, amendments.get("objects", []))])


def detached(manifest: str, config_maps: Sequence[str]) -> str:
    documents = _documents(manifest)
    return "---\n".join(
        _without_data(text, config_maps) for text in documents if not _is("CustomResourceDefinition", text)
    )


def _documents(manifest: str) -> list[str]:
    return re.split(r"(?m)^---[ \t]*\n", manifest)


def _edited(document: str, edits: dict[str, DaemonSetEdit]) -> str:
    if not _is("DaemonSet", document) or (obj := yaml.safe_load(document))["metadata"]["name"] not in edits:
        return document
    edit, pod = edits[obj["metadata"]["name"]], obj["spec"]["template"]["spec"]
    volumes, container = pod["volumes"], pod["containers"][0]
    dropped = {item["name"] for item in volumes if item.get("hostPath", {}).get("path") in edit["without_host_paths"]}
    pod["volumes"] = [item for item in volumes if item["name"] not in dropped]
    container["volumeMounts"] = [item for item in container["volumeMounts"] if item["name"] not in dropped]
    container["args"] += edit["arguments"]
    return yaml.safe_dump(obj)


def _with_webhooks_for(document: str, wanted: list[str] | None) -> str:
    if wanted is None or not _is("(Mutating|Validating)WebhookConfiguration", document):
        return document
    obj = yaml.safe_load(document)
    obj["webhooks"] = [
        hook
        for hook in obj["webhooks"]
        if any(name in wanted for rule in hook["rules"] for name in (*rule["apiGroups"], *rule["resources"]))
    ]
    return yaml.safe_dump(obj)


def _is(kind: str, document: str) -> bool:
    """Whether a document is of a kind. It does not parse, since CRDs are most of a manifest and slow to parse."""
    return bool(re.search(rf"(?m)^kind: *['\"]?{kind}\b", document))


def _without_data(document: str, config_maps: Sequence[str]) -> str:
    if not _is("ConfigMap", document) or (obj := yaml.safe_load(document))["metadata"]["name"] not in config_maps:
        return document
    return yaml.safe_dump({key: value for key, value in obj.items() if key != "data"})


if __name__ == "__main__":
    rendered = amended(sys.stdin.buffer.read().decode(), json.loads(sys.argv[1]))
    sys.stdout.buffer.write(detached(rendered, sys.argv[2:]).encode())
