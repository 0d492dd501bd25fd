"""A RayService's address, and a first request to each of its applications."""

from dataclasses import dataclass
from urllib.parse import quote

from django.http import HttpRequest
from django.utils.functional import cached_property

from console.core.documents import read_mapping
from console.kube.nested import items_at, text_at
from console.kube.objects import Object, dig
from console.web.forms.api_calls import Call
from console.web.pages.rendering import public_address
from ray_mgmt.objects.queries import RayObject


@dataclass(frozen=True)
class Example:
    application: str
    method: str
    path: str
    """Under the address, percent-encoded."""
    body: Object | None = None

    @property
    def call(self) -> Call:
        return Call(self.method, "", self.body)


@dataclass(frozen=True)
class Examples:
    ray: RayObject

    @cached_property
    def all(self) -> list[Example]:
        return examples_in(dig(self.ray.row.body, "spec", "serveConfigV2", default=""))


def address_of_service(request: HttpRequest, ray: RayObject) -> str:
    return public_address(request, f"/api/v1{ray.url}call")


def examples_in(serve_config: str) -> list[Example]:
    """An application with a null route prefix takes no HTTP, and has none."""
    return [
        _example(item, quote(prefix, errors="replace"))
        for item in items_at(read_mapping(serve_config), "applications")
        if isinstance(prefix := item.get("route_prefix", "/"), str) and prefix.startswith("/")
    ]


def _example(application: Object, prefix: str) -> Example:
    """Only Ray Serve LLM's routes are known. It answers nothing at the prefix itself."""
    name = str(application.get("name", "default"))
    if not text_at(application, "import_path").endswith("openai_app"):
        return Example(name, "GET", prefix)
    root = f"{prefix.removesuffix('/')}/v1"
    if model := text_at(application, "args", "llm_configs", 0, "model_loading_config", "model_id"):
        body = {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
        return Example(name, "POST", f"{root}/chat/completions", body)
    return Example(name, "GET", f"{root}/models")
