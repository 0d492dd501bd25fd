"""The pages of the manual that come from the code. `make docs` runs this file, to write them."""

import inspect
import json
import os
import re

import click
import django

from console.core.paths import PROJECT_DIR
from raydeck.cli import COMMANDS
from raydeck.cli.job_options import OPTIONS, SECTIONS, JobCommand


def _cell(text):
    """Escapes what Markdown would act on, outside backquotes."""
    parts = re.split(r"(`[^`]*`)", " ".join(str(text).split()))
    return "".join(re.sub(r"(\|)" if part.startswith("`") else r"([|*<])", r"\\\1", part) for part in parts)


def _table(columns, rows):
    lines = [" | ".join(columns), "|".join(["---"] * len(columns)), *(" | ".join(row) for row in rows)]
    return "\n".join(f"|{line}|" if number == 1 else f"| {line} |" for number, line in enumerate(lines))


def _page(source, blocks):
    # Not an HTML comment, which the console would show as text.
    notice = f"*`make docs` generates this page from {source}.*"
    return "\n\n".join(block.strip() for block in [*blocks, notice] if block) + "\n"


_FINDINGS = """# Findings

This page lists every cause that the console can give for a stuck or failed workload, with the fix that it suggests.
[Status and diagnosis](diagnosis.md) explains when they appear, and [Pre-flight](preflight.md) covers the checks that
run before anything is created. In a script, match on the code, because the wording may change. Words in *italics* are
filled in for each case.
"""


def _message(text):
    return re.sub(r"%\((\w+)\)s", r"*\1*", _cell(text)).replace("%%", "%")


def findings():
    from ray_mgmt.diagnosis.messages import GROUPS

    blocks = [_FINDINGS]
    for heading, texts in GROUPS.items():
        keys = sorted(texts, key=lambda key: key.split("."))
        rows = [(f"`{key.partition('.')[0]}`", *map(_message, texts[key])) for key in keys]
        blocks += [f"## {heading}", _table(["Code", "Cause", "Fix"], rows)]
    return _page("`ray_mgmt/diagnosis/messages.py`", blocks)


_CLIENT = """# Client commands

This page lists every command and option of the `raydeck` client, as `--help` does. [The command-line client](client.md)
explains signing in, `raydeck.toml` and exit codes. The commands that run the console itself are in
[Server commands](../operating/commands.md).

## Common options

Every command except `completion` takes these.
"""
_JOB_OPTIONS = """## Job options

`raydeck job submit` and `raydeck job rerun` take these. [Creating workloads](creating-workloads.md) gives their
defaults and limits.
"""


def _options(options, context):
    records = [option.get_help_record(context) for option in options]
    rows = [(_cell(f"`{flags}`"), _cell(text)) for flags, text in filter(None, records)]
    return _table(["Option", "Description"], rows) if rows else ""


def _help(command):
    """A paragraph that click leaves unwrapped is an example."""
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        if paragraph.startswith("\b"):
            yield f"```\n{inspect.cleandoc(paragraph[1:])}\n```"
        else:
            yield _cell(paragraph)


def client_commands():
    commands = {}
    for command in (command for group in COMMANDS.values() for command in group):
        if isinstance(command, click.Group):
            commands |= {f"{command.name} {name}": each for name, each in command.commands.items()}
        else:
            commands[command.name] = command
    common = [option for option in commands["job status"].params if isinstance(option, click.Option)]
    context = click.Context(commands["job submit"])

    blocks = [_CLIENT, _options(common, context)]
    for name, command in commands.items():
        job_options = OPTIONS if isinstance(command, JobCommand) else {}
        elsewhere = {*job_options, *(option.name for option in common)}
        own = [each for each in command.params if isinstance(each, click.Option) and each.name not in elsewhere]
        usage = " ".join(["raydeck", name, *command.collect_usage_pieces(context)])
        blocks += [f"## raydeck {name}", f"```\n{usage}\n```", *_help(command), _options(own, context)]
        blocks.append("It also takes the [job options](#job-options)." if job_options else "")
    blocks.append(_JOB_OPTIONS)
    for heading, options in SECTIONS.items():
        blocks += [f"### {heading}", _options(options, context)]
    return _page("`client/raydeck/cli/`", blocks)


_ROUTES = """# API routes

This page lists every route of the API with the lowest [role](../operating/users-and-roles.md#roles) that may call it.
[The HTTP API](api.md) explains tokens, lists and errors. For each route's parameters and fields, open `/api/v1/docs/`
on your console.

Each section gives a base address, and its paths are relative to that. A dash stands for the base itself. The names and
IDs are examples, such as the cluster `sandbox`, the namespace `team-a` and the user `alice`: put in your own.
A service's [`call/` address](calling-services.md) is not listed, because it is the application's own API.
"""
_EVERY_WORKLOAD = """These are under the address of [a RayJob](#a-rayjob), [a RayCluster](#a-raycluster) and
[a RayService](#a-rayservice) alike.
"""
_CLUSTER = "clusters/{cluster}/"
_NAMESPACE = _CLUSTER + "namespaces/{namespace}/"
# A route is listed under the longest of these that it begins with.
_BASES = {
    "The console": "",
    "Notifications": "notifications/",
    "A cluster": _CLUSTER,
    "A namespace": _NAMESPACE,
    "A RayJob": _NAMESPACE + "rayjobs/{name}/",
    "A RayCluster": _NAMESPACE + "rayclusters/{name}/",
    "A RayService": _NAMESPACE + "rayservices/{name}/",
    "A run": _NAMESPACE + "runs/{id}/",
    "A schedule": _NAMESPACE + "schedules/{name}/",
    "Add-ons": _CLUSTER + "addons/",
    "Colocation": _CLUSTER + "colocation/",
    "Resource profiling": _CLUSTER + "profiling/",
}
_WORKLOADS = ("A RayJob", "A RayCluster", "A RayService")
# What stands for the parameters that follow each part of a path.
_EXAMPLE_NAMES = {
    "addons": "kuberay",
    "channels": "ml-alerts",
    "chart-sources": "kuberay",
    "clusters": "sandbox",
    "copies": "4f9c1e52-7b1d-4c58-9a40-2d6e8f0b3a17",
    "grants": "7",
    "groups": "workers",
    "history": "2",
    "jobs": "train",
    "namespaces": "team-a",
    "node-ports": "shared-dashboard",
    "nodes": "node-1",
    "operations": "4f9c1e52-7b1d-4c58-9a40-2d6e8f0b3a17",
    "outputs": "model.pt",
    "packages": "gcs/code.zip",
    "profiles": "batch",
    "quotas": "team-a/training",
    "rayclusters": "shared",
    "rayjobs": "train",
    "rayservices": "search",
    "rbac": "ray",
    "removed-clusters": "7",
    "revisions": "2",
    "runs": "0eeeb72b-4c00-4be5-a2af-081f364b575b",
    "schedules": "nightly",
    "subscriptions": "7",
    "teams": "7",
    "templates": "base",
    "tokens": "7",
    "users": "alice",
    "workloads": "team-a/Deployment/web",
}


def _example(path):
    return re.sub(r"([\w-]+)(/\{\w+\})+", lambda found: f"{found[1]}/{_EXAMPLE_NAMES[found[1]]}", path)


def api_routes():
    from drf_spectacular.generators import SchemaGenerator

    from tests.console.accounts.routes.walking import RULES, Route, line_for

    rows = {base: [] for base in _BASES.values()}
    for path, operations in SchemaGenerator().get_schema(public=True)["paths"].items():
        relative = path.removeprefix("/api/v1/")
        base = max((base for base in rows if relative.startswith(base)), key=len)
        rest = _example(relative).removeprefix(_example(base))
        for method, operation in operations.items():
            role = RULES[line_for(Route(path[1:], ()), method.upper())]
            summary = operation.get("description", "").partition("\n\n")[0]
            rows[base].append((method.upper(), f"`{rest}`" if rest else "-", role, _cell(summary)))

    columns = ["Method", "Path", "Role", "Description"]
    workloads = [rows[_BASES[heading]] for heading in _WORKLOADS]
    shared = [row for row in workloads[0] if all(row in others for others in workloads)]
    blocks = [_ROUTES]
    for heading, base in _BASES.items():
        if heading == _WORKLOADS[0]:
            blocks += ["## Every workload", _EVERY_WORKLOAD, _table(columns, shared)]
        own = [row for row in rows[base] if heading not in _WORKLOADS or row not in shared]
        blocks += [f"## {heading}", f"`/api/v1/{_example(base)}`", _table(columns, own)]
    return _page("the OpenAPI description and `tests/console/accounts/routes/rules.txt`", blocks)


_ADDONS = """# Add-on settings

This page lists the versions of each add-on and the settings that its form and the API take, with their defaults.
[Add-ons](addons.md) explains how to install and change one. A request or limit that you leave empty (`""`) is left to
the chart, which may set none.

## Settings of every add-on
"""


def _settings(fields, names):
    rows = []
    for name in names:
        field = fields[name]
        default = json.dumps(field.default() if callable(field.default) else field.default)
        text = f"{field.label}. {field.help_text or ''}"
        if choices := getattr(field, "choices", None):
            text += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
        rows.append((f"`{name}`", f"`{default}`", _cell(text)))
    return _table(["Setting", "Default", "Description"], rows)


def _resources(fields, prefixes, suffixes):
    rows = [
        (f"`{prefix}`" if prefix else "None", *(f"`{json.dumps(fields[prefix + end].default)}`" for end in suffixes))
        for prefix in prefixes
    ]
    return _table(["Prefix of the setting", *(f"`{suffix}`" for suffix in suffixes)], rows)


def addon_settings():
    from addons.catalog import CATALOG
    from addons.catalog.settings import RESOURCE_SETTINGS, AddonSettings

    common = AddonSettings().fields
    blocks = [_ADDONS, _settings(common, common)]
    for addon in CATALOG.values():
        versions = [(each.number, each.kubernetes, _cell(each.changes)) for each in addon.versions]
        presets = ", ".join(f"`{name}` ({preset.title})" for name, preset in addon.presets.items())
        fields = addon.settings().fields
        # In the order of the form, then whatever it has no place for.
        names = dict.fromkeys([*(name for section in addon.sections for name in section.fields), *fields])
        prefixes = [name.removesuffix("cpu_request") for name in names if name.endswith("cpu_request")]
        blocks += [
            f"## {addon.title}",
            f"{addon.summary} Its name in the API is `{addon.name}`.",
            _table(["Version", "Kubernetes", "Changes"], versions),
            _settings(fields, [name for name in names if name not in common and not name.endswith(RESOURCE_SETTINGS)]),
            f"Default requests and limits, which are settings such as `{prefixes[0]}cpu_limit`:",
            _resources(fields, prefixes, RESOURCE_SETTINGS),
            presets and f"Presets: {presets}.",
        ]
    return _page("`addons/catalog/`", blocks)


GENERATED = {
    PROJECT_DIR / "docs/reference/findings.md": findings,
    PROJECT_DIR / "docs/reference/client-commands.md": client_commands,
    PROJECT_DIR / "docs/reference/api-routes.md": api_routes,
    PROJECT_DIR / "docs/operating/addon-settings.md": addon_settings,
}

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    for page, write in GENERATED.items():
        page.write_text(write())
