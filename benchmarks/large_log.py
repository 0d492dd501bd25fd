"""A job prints 1 GB on a real cluster; how long do its tail, a search and the download take, and in how much memory?

    python -m benchmarks.large_log KUBECONFIG

The cluster needs KubeRay and the image rayproject/ray:2.52.0, as the sandbox has them. Linux only.
"""

import re
import shlex
import sys
import tempfile
import time
from pathlib import Path

from console.core.documents import write_documents
from tests.ray_mgmt.samples import cluster_spec, obj, pod_spec, unique
from tests.support.api import Api
from tests.support.console import RunningConsole
from tests.support.waiting import eventually

LINES = 10_000_000
PROGRAM = f"""
import os, sys
for block in range(0, {LINES}, 1000):
    loss = os.urandom(8).hex()
    sys.stdout.write("".join(f"step {{step:08}} loss {{loss}} {{'.' * 63}}\\n" for step in range(block, block + 1000)))
"""
CLUSTER = "clusters/benchmark"


def peak_mebibytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def run_job(api: Api, name: str) -> None:
    head = pod_spec({"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "2", "memory": "4Gi"}}})
    spec = {"submissionMode": "HTTPMode", "entrypoint": f"python -c {shlex.quote(PROGRAM)}"}
    job = obj("RayJob", name, spec=spec | {"rayClusterSpec": cluster_spec(head)})
    api.succeed(api.send_yaml(f"{CLUSTER}/manifests/", write_documents(job)))
    path = f"{CLUSTER}/namespaces/default/rayjobs/{name}/"
    api.wait_for(path, 1800, status="succeeded")
    began = time.monotonic()
    api.succeed(api.request("DELETE", path), 1800)
    print(f"Saved and deleted {time.monotonic() - began:.0f} s after the job ended")


def read(api: Api, path: str, query: str) -> None:
    began = time.monotonic()
    reply = api.request("GET", f"{path}logs/?{query}", preload_content=False)
    size = sum(map(len, reply.stream(2**20)))
    print(f"{query or 'download'}: {size:,} bytes in {time.monotonic() - began:.2f} s")


def main(kubeconfig: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, RunningConsole(Path(folder)) as console:
        api, name = Api(console.url, console.manage("token", "admin").strip()), unique("large-log")
        api.request("POST", "clusters/", json={"name": "benchmark", "kubeconfig": kubeconfig.read_text()})
        api.wait_for(f"{CLUSTER}/addons/kuberay/", status="running")
        before = {process: peak_mebibytes(console.pid_of(process)) for process in ("web", "watcher")}
        run_job(api, name)
        (run,) = eventually(lambda: api.get(f"{CLUSTER}/runs/?name={name}")["results"])
        print("Log:", run["log"])
        for query in ("tail=10000", "search=step+09999998", ""):
            read(api, f"{CLUSTER}/namespaces/default/runs/{run['id']}/", query)
        for process, earlier in before.items():
            print(f"Peak memory of {process}: {peak_mebibytes(console.pid_of(process))} MiB, from {earlier} MiB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
