"""serveConfigV2, by the rules of Ray Serve."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from console.core.findings import Finding
from console.core.messages import gettext as _
from ray_mgmt.core.manifest_field import ManifestField, check_embedded
from ray_mgmt.core.ray_manifest import RayManifest, repeated_fields
from ray_mgmt.preflight.rules.llm_config import check_llms, check_own_engine
from ray_mgmt.preflight.rules.ray_resources import Capacity, Demand
from ray_mgmt.preflight.rules.runtime_env import check_runtime_env, ignored_keys
from ray_mgmt.preflight.rules.serve_deployments import check_deployment, check_first_bundle, deployment_demand
from ray_mgmt.preflight.rules.serve_llm import llm_demands
from ray_mgmt.preflight.rules.serve_proxy import check_endpoints, check_own_probes, check_proxy

_CODE = "serve-config"
_CONFIG_KEYS = {"applications", "proxy_location", "http_options", "grpc_options", "logging_config", "target_capacity"}
_APPLICATION_KEYS = {"name", "route_prefix", "import_path", "runtime_env", "deployments", "args", "logging_config"}
# Each resource of each bundle is held against each group, several times over.
_MOST_COMPARISONS = 3000


def _serve_config(ray: RayManifest) -> Iterator[Finding]:
    text = ray.service["serveConfigV2"]
    if ray.service and not text:
        yield text.warning(
            _CODE, _("With no application, the service never becomes ready."), _("Add its Serve config.")
        )
    yield from check_embedded(text, _CODE, lambda config: _config(ray, config))


def _config(ray: RayManifest, config: ManifestField) -> Iterator[Finding]:
    applications, gpus = config["applications"], Capacity(ray).total("GPU")
    yield from ignored_keys(_CODE, config, _CONFIG_KEYS)
    if not isinstance(applications.value, list):
        fix = _("List each one under applications, with its name and import_path.")
        yield applications.error(_CODE, _("Ray Serve needs a list of applications."), fix)
    yield from check_proxy(ray, config)
    for key, default in (("name", "default"), ("route_prefix", "/")):
        written = (
            item[key] if key in item.value else replace(item[key], value=default) for item in _mappings(applications)
        )
        for field in repeated_fields(written):
            message = _("Another application has “%(value)s” too, so Ray Serve refuses the whole config.")
            yield field.error(_CODE, message, _("Give each its own."), value=field.spelling)
    for application in applications:
        yield from _application(application)
        yield from check_runtime_env(ray, application["runtime_env"])
        yield from check_llms(ray, application)
        yield from check_own_engine(application, gpus)
        for deployment in application["deployments"]:
            if not deployment["name"]:
                yield deployment["name"].error(_CODE, _("A deployment needs its name."), _("Use the one in the code."))
            yield from check_deployment(ray, deployment)
            yield from check_first_bundle(deployment)


def _mappings(items: ManifestField) -> list[ManifestField]:
    return [item for item in items if isinstance(item.value, dict)]


def _application(application: ManifestField) -> Iterator[Finding]:
    yield from ignored_keys(_CODE, application, _APPLICATION_KEYS)
    path, prefix = application["import_path"], application["route_prefix"]
    fix = _("Write module:variable, as in shop.main:app.")
    if not re.fullmatch(r"[^:]+:[^:]+|[^:]+\.[^:.]+", path.text[:1000]):
        yield path.error(_CODE, _("Ray Serve needs to know what to import."), fix)
    elif re.search(r"/|\.py:", path.text):
        patch = path.set(path.text.replace(".py:", ":").strip("./").replace("/", "."))
        yield path.warning(_CODE, _("This looks like a file's path, and Python imports by module name."), fix, patch)
    if prefix.text and prefix.text != (tidy := "/" + prefix.text.strip("/")):
        message = _("A route prefix begins with a slash, and does not end with one.")
        yield prefix.error(_CODE, message, _("Write %(tidy)s."), prefix.set(tidy), tidy=tidy)
    for field in (application[key] for key in ("host", "port") if application[key].given):
        yield field.error(_CODE, _("An application cannot have its own host or port."), _("Move it to http_options."))


def serve_demands(ray: RayManifest, config: ManifestField) -> list[Demand]:
    """As many as can be checked. They are at serveConfigV2, and say where inside it."""
    return _checkable(ray, _every_demand(ray, config))


def _every_demand(ray: RayManifest, config: ManifestField) -> list[Demand]:
    demands: list[Demand] = []
    for application in config["applications"]:
        demands += [*map(deployment_demand, application["deployments"]), *llm_demands(ray, application)]
    return demands


def _checkable(ray: RayManifest, demands: list[Demand]) -> list[Demand]:
    sizes = accumulate(sum(len(bundle) for bundle, _count in demand.kinds) for demand in demands)
    kept = (demand for demand, size in zip(demands, sizes, strict=True) if size * len(ray.groups) <= _MOST_COMPARISONS)
    return [replace(demand, field=ray.service["serveConfigV2"], where=demand.field.field) for demand in kept]


def _against_the_pods(ray: RayManifest) -> Iterator[Finding]:
    """These findings are mended outside the text."""
    if config := ray.serve_config:
        yield from check_endpoints(ray, config)
        yield from check_own_probes(ray, config)
        checked = _checkable(ray, demands := _every_demand(ray, config))
        if len(checked) < len(demands):
            message = _("Only the first %(checked)d of its %(all)d deployments were held against what the pods offer.")
            fix = _("See to it yourself that the rest fit, or divide them among several services.")
            yield ray.service["serveConfigV2"].info("not-checked", message, fix, checked=len(checked), all=len(demands))
        yield from Capacity(ray).check_all(checked)


RULES = (_serve_config, _against_the_pods)
