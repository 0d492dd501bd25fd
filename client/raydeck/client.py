"""The way in to a console, for Python programs and for the command line."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import unicodedata
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raydeck.command import check_command, entrypoint_of
from raydeck.config import PROJECT_FILE, Config, Login, console_url, read_project_file, read_text
from raydeck.connection import Connection, wait_for_operation
from raydeck.errors import Refused, Unavailable
from raydeck.fields import JobFields, merged, spelt_out
from raydeck.folder import Folder
from raydeck.git import git_commit
from raydeck.job import Job, namespace_route, step
from raydeck.manifests import Manifests
from raydeck.progress import Progress, some_of
from raydeck.replies import Applied, Finding, JobStatus, parse, parse_all
from raydeck.upload import upload

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from raydeck.port_forward import PortForward

StrPath = str | os.PathLike[str]
# With the ending, and `-run2` for a rerun, it stays within the 47 characters that KubeRay allows.
_LONGEST_STEM = 30


class Client:
    """What is not given comes from RAYDECK_URL, RAYDECK_TOKEN, RAYDECK_CLUSTER and RAYDECK_NAMESPACE, or else from
    `raydeck login`. A console that has stopped answering is tried for `retry_for` seconds. Use one in each thread.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        cluster: str | None = None,
        namespace: str | None = None,
        progress: Progress | None = None,
        retry_for: float = 600,
    ) -> None:
        config = Config.read()
        if not (url := url or os.environ.get("RAYDECK_URL") or config.url):
            raise Refused("No console is chosen. Run raydeck login URL, or set RAYDECK_URL and RAYDECK_TOKEN.")
        self.url = console_url(url)
        self._saved = config.logins.get(self.url, Login())
        if not (token := (token or os.environ.get("RAYDECK_TOKEN") or self._saved.token).strip()):
            raise Refused(f"There is no token for {self.url}. Run raydeck login {self.url}, or set RAYDECK_TOKEN.")
        self._cluster = cluster or os.environ.get("RAYDECK_CLUSTER")
        self._namespace = namespace or os.environ.get("RAYDECK_NAMESPACE")
        self._progress = progress or Progress()
        self.connection = Connection(self.url, token, self._progress, retry_for)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.connection.close()

    def use_project(self, folder: StrPath) -> None:
        """Takes the cluster and namespace from a folder's raydeck.toml, unless they were given."""
        self._cluster, self._namespace = self._chosen(read_project_file(Path(folder)))

    def submit(
        self,
        command: str | Sequence[str] | None = None,
        *,
        folder: StrPath | None = None,
        send_folder: bool | None = None,
        follow_links: bool = False,
        idempotency_key: str | None = None,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Runs a command in a copy of `folder`, `.` by default, and returns once the job exists.

        The folder's raydeck.toml fills in what is not given. Unless it is named, the folder is not sent if the code is
        a `script`, a `code_url` or an `upload`, or comes with the command from a `template` or a `clone`.
        For 24 hours, the same call with the same `idempotency_key` gives the same job, and does not start another.
        """
        root, key = Path(folder or "."), _key(idempotency_key)
        project = read_project_file(root)
        cluster, namespace = self._chosen(project)
        command = command or project.get("command")
        own = {name: value for name, value in project.items() if name not in ("cluster", "namespace", "command")}
        if isinstance(own.get("script"), str):
            own["script"] = read_text(root / own["script"])
        body = merged(spelt_out(own, f"{root / PROJECT_FILE}: "), spelt_out(fields))
        has_start = bool(body.get("template") or body.get("clone"))
        if "/" in str(body.get("ray_cluster")):
            namespace = body["ray_cluster"].partition("/")[0]
        if send_folder is None:
            has_code = any(map(body.get, ("script", "code_url", "upload"))) or (has_start and not command)
            send_folder = folder is not None or not has_code
        files = self._checked(body, command, Folder(root, follow_links=follow_links) if send_folder else None)
        cluster, namespace = self._place(cluster, namespace)
        body.setdefault("name", _name_after(root.resolve().name, key))
        # It needs no submitter pod, and so starts seconds sooner. Only that pod can hand over a script.
        if body.get("ray_cluster") and not body.get("script") and (files or not has_start):
            body.setdefault("submission_mode", "HTTPMode")
        body = self._uploaded(cluster, namespace, files) | body | {"namespace": namespace}
        return self._create(f"clusters/{step(cluster)}/rayjobs/", body, key, cluster, namespace)

    def rerun(
        self,
        job: Job | str,
        command: str | Sequence[str] | None = None,
        *,
        folder: StrPath | None = None,
        follow_links: bool = False,
        idempotency_key: str | None = None,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Runs a job's latest attempt again as a new job, with the changes given. A `folder` replaces its code."""
        key, job = _key(idempotency_key), self.job(job) if isinstance(job, str) else job
        body, route = spelt_out(fields), f"{job.run_route(job.status())}rerun/"
        files = self._checked(
            body, command, None if folder is None else Folder(Path(folder), follow_links=follow_links)
        )
        body = self._uploaded(job.cluster, job.namespace, files) | body
        return self._create(route, body, key, job.cluster, job.namespace)

    def job(self, name: str) -> Job:
        """Whether there is one shows when it is first asked something."""
        return Job(self.connection, *self._place(self._cluster, self._namespace), name)

    def jobs(
        self,
        *,
        status: str | None = None,
        search: str | None = None,
        mine: bool = False,
        labels: Mapping[str, str] | None = None,
        all_namespaces: bool = False,
        limit: int | None = None,
    ) -> Iterator[JobStatus]:
        """Newest first, in the chosen namespace, or else in all that the caller may see."""
        cluster = self.cluster
        query = {
            "namespace": None if all_namespaces else self._namespace or self._saved_namespace(cluster),
            "status": status,
            "search": search,
            "mine": mine or None,
            "label": [f"{name}={value}" for name, value in (labels or {}).items()],
        }
        pages = self.connection.pages(f"clusters/{step(cluster)}/jobs/", limit, **query)
        return itertools.islice((parse(JobStatus, row) for page in pages for row in page["results"]), limit)

    def apply(
        self, *paths: StrPath, dry_run: bool = False, recursive: bool = False, folder: StrPath | None = None
    ) -> Applied:
        """Creates or updates what files of manifests describe, and returns once that is done. `-` is standard input.

        They go to the namespace that was given, or else to the one that they name, or else to the default one.
        `folder` becomes the code of their RayServices.
        """
        manifests, cluster, namespace = Manifests(paths, recursive=recursive), self.cluster, self._namespace
        with suppress(Refused):
            namespace = self._place(cluster, namespace)[1]
        code = None if folder is None else self._service_code(manifests, Path(folder), cluster, namespace)
        reply = self._put(manifests, cluster, namespace, {"dry_run": dry_run, "upload": code})
        applied = parse(Applied, reply)
        applied = Applied(applied.changes, list(map(manifests.placed, applied.findings)))
        self._progress.applying(applied)
        for operation in reply["operations"]:
            wait_for_operation(self.connection, self.connection.call("GET", f"operations/{operation}/"))
        return applied

    def port_forward(self, name: str, port: int, *, local_port: int | None = None) -> PortForward:
        """Opens a port of a Ray head on this machine's loopback, and returns once it takes connections.

        `name` is that of a RayCluster, RayJob or RayService, or such as `rayjob/train` if several have it.
        `local_port` is the same as `port` by default, and 0 takes any that is free.
        """
        # Other calls need not wait for asyncio and websockets.
        from raydeck.port_forward import PortForward

        route = namespace_route(*self._place(self._cluster, self._namespace))
        return PortForward(self.connection, route, name, port, port if local_port is None else local_port)

    def _service_code(self, manifests: Manifests, folder: Path, cluster: str, namespace: str | None) -> str:
        files = Folder(folder)
        if namespace is None:
            # Only the console reads YAML, so a dry run tells which namespace the manifests name.
            changes = parse(Applied, self._put(manifests, cluster, None, {"dry_run": True})).changes
            if not (namespace := next((item.namespace for item in changes if item.kind == "RayService"), None)):
                raise Refused("A folder is the code of a RayService, and the file has none.")
        # Or a change of scale alone would be new code, and so a new Ray cluster.
        for path in manifests.paths_inside(files.root):
            files.files.pop(path, None)
        for note in files.notes():
            self._progress.note(note)
        return upload(self.connection, namespace_route(cluster, namespace), files)

    def _put(self, manifests: Manifests, cluster: str, namespace: str | None, query: dict[str, Any]) -> Any:
        try:
            return self.connection.call(
                "PUT",
                f"clusters/{step(cluster)}/manifests/",
                params={"namespace": namespace, **query},
                data=manifests.content,
                headers={"Content-Type": "application/yaml"},
            )
        except Refused as refusal:
            differs = any(finding.code == "namespace-differs" for finding in refusal.findings)
            if differs and namespace and not self._namespace:
                return self._put(manifests, cluster, None, query)
            refusal.findings = list(map(manifests.placed, refusal.findings))
            raise

    @property
    def cluster(self) -> str:
        """Raises Refused if the caller has to choose one."""
        return self._cluster or self._default_cluster()

    @cached_property
    def account(self) -> dict[str, Any]:
        """The caller, as `account/` gives them."""
        return dict(self.connection.call("GET", "account/"))

    def _chosen(self, project: Mapping[str, Any]) -> tuple[str | None, str | None]:
        if not all(isinstance(project.get(key, ""), str) for key in ("cluster", "namespace")):
            raise Refused(f"{PROJECT_FILE}: Write the cluster and the namespace in quotes.")
        return self._cluster or project.get("cluster"), self._namespace or project.get("namespace")

    def _place(self, cluster: str | None, namespace: str | None) -> tuple[str, str]:
        cluster = cluster or self._default_cluster()
        return cluster, namespace or self._saved_namespace(cluster) or self._default_namespace(cluster)

    def _saved_namespace(self, cluster: str) -> str | None:
        return (self._saved.cluster in ("", cluster) and self._saved.namespace) or None

    def _default_cluster(self) -> str:
        if self._saved.cluster:
            return self._saved.cluster
        if self.account["is_administrator"]:
            names = {row["name"] for page in self.connection.pages("clusters/") for row in page["results"]}
        else:
            names = {grant["cluster"] for grant in self.account["grants"]}
        return _only("cluster", names)

    def _default_namespace(self, cluster: str) -> str:
        grants = [grant for grant in self.account["grants"] if grant["cluster"] == cluster]
        developed = [grant for grant in grants if grant["role"] != "viewer"]
        names = {grant["namespace"] for grant in developed or grants}
        if self.account["is_administrator"] or "" in names:
            return "default"
        if not names:
            raise Refused(f"There is no cluster called “{cluster}”, or you have no role on it.")
        return _only("namespace", names)

    def _checked(self, body: dict[str, Any], command: Any, files: Folder | None) -> Folder | None:
        """Adds the command to the body, and says what is wrong or left out before anything is sent."""
        if command:
            if not isinstance(command, str | Sequence) or not all(isinstance(word, str) for word in command):
                raise Refused("A command is one string, or a list of strings.")
            body["entrypoint"] = entrypoint_of(command)
        if files is None:
            return None
        # A script becomes main.py, which the folder then lacks.
        findings = [] if body.get("script") else check_command(body.get("entrypoint", ""), files)
        if errors := [finding for finding in findings if finding.severity == "error"]:
            raise Refused(f"{errors[0].message} {errors[0].fix}".strip(), errors)
        for note in files.notes():
            self._progress.note(note)
        for finding in findings:
            self._progress.finding(finding)
        return files

    def _uploaded(self, cluster: str, namespace: str, files: Folder | None) -> dict[str, Any]:
        if files is None:
            return {}
        with ThreadPoolExecutor(1) as thread:
            commit = thread.submit(git_commit, files.root)
            kept = upload(self.connection, namespace_route(cluster, namespace), files)
            return {"upload": kept, "git_commit": commit.result()}

    def _create(self, route: str, body: dict[str, Any], key: str, cluster: str, namespace: str) -> Job:
        if not self.connection.has_answered:
            # So that a console which is not there is not taken for one that may have got the job.
            self.connection.call("GET", "account/")
        self._progress.submitting(cluster, namespace, body.get("name", ""))
        try:
            operation = self.connection.call("POST", route, json=body, headers={"Idempotency-Key": key})
        except Unavailable as error:
            if error.status:
                raise
            raise Unavailable(f"{error} To try again with no second job, give the idempotency key {key}.") from error
        for finding in parse_all(Finding, operation.get("findings", [])):
            # Every job with a cluster of its own is told that it gets a token.
            if (finding.code, finding.severity) != ("token-auth", "info"):
                self._progress.finding(finding)
        # A reply that the console makes up again after a crash has only the operation.
        job = Job(self.connection, cluster, namespace, operation.get("name") or operation["target"].split("/")[-1])
        self._progress.submitting(cluster, namespace, job.name)
        try:
            wait_for_operation(self.connection, operation)
        except Unavailable as error:
            raise Unavailable(f"{error} It had accepted {job.name}.") from error
        return job


def _key(given: str | None) -> str:
    if given and not re.fullmatch("[!-~]+", given):
        raise Refused("An idempotency key has only ASCII characters, and no spaces.")
    return given or str(uuid.uuid4())


def _only(what: str, names: set[str]) -> str:
    if not names:
        raise Refused(f"There is no {what} on which you have a role. Ask an administrator.")
    if len(names) > 1:
        raise Refused(f"Choose a {what} with --{what}, or save one with raydeck login: {some_of(sorted(names))}.")
    return names.pop()


def _name_after(folder: str, key: str) -> str:
    """The ending comes from the key, so that a call which is repeated with its key asks for the same."""
    plain = unicodedata.normalize("NFKD", folder).encode("ascii", "ignore").decode().lower()
    stem = re.sub("[^a-z0-9]+", "-", plain).strip("-")
    stem = stem if stem[:1].isalpha() else f"job-{stem}"
    return f"{stem[:_LONGEST_STEM].rstrip('-')}-{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:6]}"
