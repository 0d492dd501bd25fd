"""One release through its life, with real Helm. Each test is one life, and the functions below are its steps."""

import pytest
import yaml
from playwright.sync_api import expect

from console.kube import kinds
from console.kube.objects import dig, merged
from console.kube.releases import revisions
from tests.ray_mgmt.samples import config_map, mounting, ray_cluster, ray_job
from tests.support.cluster import install_ray_crds, stand_in
from tests.support.waiting import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.timeout(900)]


def operator_of(target, namespace="default"):
    return target.kube.find(kinds.DEPLOYMENT, namespace, "kuberay-operator")


def container_of(target, namespace="default"):
    return dig(operator_of(target, namespace), "spec", "template", "spec", "containers", 0)


def problems(reply):
    assert reply.status == 400, reply.data
    return {item["field"]: item["code"] for item in reply.json()["findings"] if item["severity"] == "error"}


def test_a_release_installed_over_the_api(api, target, put):
    bad_settings_are_refused_at_their_fields_and_change_nothing(api, target, put)
    a_first_install_that_cannot_pull_its_image_says_so_and_leaves_nothing(api, target, put)
    api.succeed(put("kuberay"))
    changes_sent_together_run_one_after_the_other_and_both_hold(api, target, put)
    a_failed_change_goes_back_to_the_last_good_state(api, target, put)
    a_plan_shows_what_changes_restarts_and_is_lost_without_secrets(api, target, put)


def test_a_release_installed_from_its_pages(page, api, target, put):
    api.outcome(put("kuberay", settings={"image_mirror": "missing.example"}))
    the_page_installs_with_the_guides_defaults_and_says_running_only_when_it_is(page, target)
    api.succeed(put("kuberay", settings={"service_port": 9090, "memory_limit": "1Gi"}))
    target.kube.patch(kinds.DEPLOYMENT, "default", "kuberay-operator", {"spec": {"replicas": 0}})
    drift_is_restored_from_its_page(page, api, target)
    trying_a_change_again_undoes_nothing_that_came_since(page, api, target, put)
    roll_back_to_the_first_revision(api, target)
    uninstall_takes_ray_objects_first_and_only_when_told_to(page, api, target)


def test_a_release_installed_by_hand(page, api, target, put):
    install_ray_crds(target.kube)
    it_is_found_and_not_installed_twice(api, target, put)
    a_pending_release_is_named_and_recovered(api, target)
    adoption_keeps_its_values_and_applying_them_changes_nothing_that_runs(api, target, put)
    a_later_change_by_hand_is_flagged_and_can_be_adopted_too(api, target, put)
    one_with_no_quotas_shows_none_and_its_form_plans_none(page, api, target)
    one_uninstalled_by_hand_has_leftovers_and_can_be_forgotten(api, target)
    one_that_cce_manages_is_shown_as_theirs_and_left_alone(api, target, put)


def bad_settings_are_refused_at_their_fields_and_change_nothing(api, target, put):
    settings = {
        "cpu_request": "lots",
        "service_port": 70000,
        "namespace": "Not_Valid",
        "tolerations": [{"key": 3.5, "effect": "x"}],
    }
    assert set(problems(put("kuberay", settings=settings))) == {
        "settings.cpu_request",
        "settings.service_port",
        "settings.namespace",
        "settings.tolerations[0].effect",
    }
    assert problems(put("kuberay", settings={"batch_scheduler": "volcano"})) == {
        "settings.batch_scheduler": "crd-missing"
    }
    assert problems(put("kuberay", version="9.9.9")) == {"version": "unknown-version"}
    assert api.get(f"operations/?cluster={target.name}&kind=addon.apply&state=queued")["count"] == 0
    assert operator_of(target) is None


def a_first_install_that_cannot_pull_its_image_says_so_and_leaves_nothing(api, target, put):
    operation = api.outcome(put("kuberay", settings={"image_mirror": "missing.example"}))

    assert operation["state"] == "failed"
    assert "The image cannot be pulled" in operation["message"]
    assert operator_of(target) is None
    assert revisions(target.kube, "kuberay-operator") == []
    assert api.get(target.route("kuberay"))["status"] == "failed"


def the_page_installs_with_the_guides_defaults_and_says_running_only_when_it_is(page, target):
    page.goto(f"/clusters/{target.name}/addons/")
    page.locator("#addon-kuberay").get_by_role("link", name="Install").click()
    defaults = {"CPU request": "100m", "CPU limit": "500m", "Memory request": "100Mi", "Memory limit": "500Mi"}
    for label, value in (
        defaults | {"Namespace": "default", "Batch scheduler": "none", "Service port": "8080"}
    ).items():
        expect(page.get_by_label(label, exact=True)).to_have_value(value)

    page.get_by_label("CPU request").fill("2")
    page.get_by_label("Batch scheduler").select_option("volcano")
    page.get_by_role("button", name="Review the plan").click()
    expect(page.locator("#id_cpu_request_notes")).to_contain_text("cannot be above the limit")
    page.get_by_label("CPU request").fill("100m")
    page.get_by_role("button", name="Review the plan").click()
    expect(page.get_by_role("link", name="Install Volcano first")).to_be_visible()
    page.get_by_label("Batch scheduler").select_option("none")
    page.get_by_role("button", name="Review the plan").click()
    expect(page.locator("#plan")).to_contain_text("Deployment/kuberay-operator")
    expect(page.locator("#plan")).to_contain_text("Version: 1.")
    assert operator_of(target) is None

    with target.kubelet.paused():
        page.get_by_role("button", name="Install", exact=True).click()
        expect(page.locator("#message")).to_contain_text("Waiting until ready")
        page.goto(f"/clusters/{target.name}/addons/")
        expect(page.locator("#addon-kuberay .status")).to_have_text("Installing")
    expect(page.locator("#addon-kuberay .status")).to_have_text("Running")
    expect(page.locator("#addon-kuberay")).to_contain_text("Stand-in chart")
    assert container_of(target)["resources"] == {
        "requests": {"cpu": "100m", "memory": "100Mi"},
        "limits": {"cpu": "500m", "memory": "500Mi"},
    }


def changes_sent_together_run_one_after_the_other_and_both_hold(api, target, put):
    replies = [put("kuberay", settings={"service_port": 9090}), put("kuberay", settings={"memory_limit": "1Gi"})]
    first, second = map(api.succeed, replies)

    assert first["finished_at"] <= second["started_at"]
    assert dig(target.kube.find(kinds.SERVICE, "default", "kuberay-operator"), "spec", "ports", 0, "port") == 9090
    assert container_of(target)["resources"]["limits"]["memory"] == "1Gi"
    history = api.get(target.route("kuberay", "history/"))["results"]
    assert history[0]["overrides"] == {"namespace": "default", "service_port": 9090, "memory_limit": "1Gi"}


def a_plan_shows_what_changes_restarts_and_is_lost_without_secrets(api, target, put):
    assert api.get(target.route("kuberay", "drift/")) == {"drift": []}
    target.kube.patch(kinds.DEPLOYMENT, "default", "kuberay-operator", {"spec": {"replicas": 0}})
    eventually(lambda: [item["code"] for item in api.get(target.route("kuberay"))["findings"]] == ["component-gone"])
    assert api.get(target.route("kuberay"))["status"] == "degraded"

    values = {"env": [{"name": "REDIS_PASSWORD", "value": "hunter2"}], "replcas": 2}
    reply = put("kuberay", "?dry_run=true", settings={"cpu_limit": "1", "values": values})

    plan = reply.json()
    assert [item["object"] for item in plan["objects"]] == plan["restarts"] == ["Deployment/kuberay-operator"]
    assert [line[0] + line[1:].strip() for line in plan["objects"][0]["diff"] if "cpu" in line][:2] == [
        "-cpu: 500m",
        "+cpu: '1'",
    ]
    assert [item["object"] for item in plan["lost_edits"]] == ["Deployment/kuberay-operator"]
    assert "-  replicas: 0" in plan["lost_edits"][0]["diff"]
    assert {"unknown-value", "no-room"} <= {item["code"] for item in plan["findings"]}
    assert b"hunter2" not in reply.data
    refused = put("kuberay", "?dry_run=true", settings={"values": {"service": {"port": 99999}}}).json()["findings"]
    assert [item["object"] for item in refused if item["severity"] == "error"] == ["Service/kuberay-operator"]
    assert container_of(target)["resources"]["limits"]["cpu"] == "500m"


def drift_is_restored_from_its_page(page, api, target):
    # Applying the chart's port beside this one would give two of one name.
    renumbered = {"spec": {"ports": [{"name": "http", "port": 7777, "targetPort": "http"}]}}
    target.kube.patch(kinds.SERVICE, "default", "kuberay-operator", renumbered)
    page.goto(f"/{target.route('kuberay', 'drift/')}")
    expect(page.locator("#drift")).to_contain_text("Deployment/kuberay-operator: edited by hand")
    expect(page.locator("#drift")).to_contain_text("port: 7777")
    page.get_by_role("link", name="Restore").click()
    page.get_by_role("button", name="Apply the changes").click()

    expect(page.locator("h1")).to_have_text("KubeRay Running")
    assert api.get(target.route("kuberay", "drift/")) == {"drift": []}
    assert api.get(target.route("kuberay"))["settings"]["service_port"] == 9090


def a_failed_change_goes_back_to_the_last_good_state(api, target, put):
    image = container_of(target)["image"]

    operation = api.outcome(put("kuberay", settings={"values": {"image": {"tag": "missing"}}}))

    assert (operation["state"], operation["steps"][-1]["name"], operation["steps"][-1]["state"]) == (
        "failed",
        "undo",
        "succeeded",
    )
    assert "The image cannot be pulled" in operation["message"]
    assert container_of(target)["image"] == image
    state = api.get(target.route("kuberay"))
    assert (state["status"], state["settings"]["values"], state["findings"]) == ("running", {}, [])


def trying_a_change_again_undoes_nothing_that_came_since(page, api, target, put):
    def retry(operation):
        return api.request("POST", f"operations/{operation['id']}/retry/")

    first = api.outcome(put("kuberay", settings={"service_port": 7070, "image_mirror": "missing.example"}))
    target.kube.patch(kinds.SERVICE, "default", "kuberay-operator", {"spec": {"type": "NodePort"}})
    assert retry(first).status == 409
    target.kube.patch(kinds.SERVICE, "default", "kuberay-operator", {"spec": {"type": "ClusterIP"}})
    second = retry(first)
    api.request("POST", f"operations/{second.json()['id']}/cancel/")
    second = api.outcome(second)
    api.succeed(put("kuberay", settings={"service_port": 6060}))

    assert [retry(first).status, retry(second).status] == [409, 409]
    page.goto(f"/operations/{second['id']}/")
    page.get_by_role("button", name="Try again").click()
    page.get_by_role("link", name="Review a fresh plan").click()
    expect(page.locator("#plan")).to_contain_text("Service port: 6060 → 7070")
    assert api.get(target.route("kuberay"))["settings"]["service_port"] == 6060


def roll_back_to_the_first_revision(api, target):
    oldest = api.get(target.route("kuberay", "history/"))["results"][-1]

    api.succeed(api.request("POST", target.route("kuberay", "rollback/"), json={"revision": oldest["revision"]}))

    assert api.get(target.route("kuberay"))["settings"]["service_port"] == 8080
    assert container_of(target)["resources"]["limits"]["memory"] == "500Mi"
    assert not any(revision.pending for revision in revisions(target.kube, "kuberay-operator"))


def uninstall_takes_ray_objects_first_and_only_when_told_to(page, api, target):
    api.succeed(api.request("POST", f"clusters/{target.name}/rayclusters/", json={"name": "still-here"}))
    refusal = api.request("DELETE", target.route("kuberay"))
    assert refusal.status == 409
    assert b"RayCluster default/still-here" in refusal.data

    path = f"clusters/{target.name}/manifests/?namespace=default"
    jobs = [ray_job(name, pod=mounting("code")) for name in ("one", "two")]
    api.succeed(api.send_yaml(path, yaml.safe_dump_all([config_map("code"), jobs[0]]).encode()))
    target.kube.create(kinds.RAY_JOB, merged(jobs[1], {"metadata": {"namespace": "default"}}))
    target.kube.create(kinds.CONFIG_MAP, config_map("unrelated", "default"))
    held = {"metadata": {"finalizers": ["ray.io/test"]}}
    target.kube.patch(kinds.RAY_CLUSTER, "default", "still-here", held)
    target.kube.patch(kinds.DEPLOYMENT, "default", "kuberay-operator", {"spec": {"replicas": 0}})
    eventually(lambda: api.get(target.route("kuberay"))["components"][0]["summary"]["ready"] == 0)
    assert b"not running" in api.request("DELETE", target.route("kuberay", "?delete_workloads=true")).data
    target.kube.patch(kinds.RAY_CLUSTER, "default", "still-here", {"metadata": {"finalizers": None}})

    page.goto(f"/{target.route('kuberay', 'uninstall/')}")
    expect(page.locator("form.narrow")).to_contain_text("RayCluster default/still-here")
    expect(page.locator("form.narrow")).to_contain_text("ConfigMap default/code")
    page.get_by_label("Delete them first").check()
    page.get_by_role("button", name="Uninstall").click()

    expect(page.locator("#addon-kuberay .status")).to_have_text("Not installed")
    assert operator_of(target) is None
    assert list(target.kube.list(kinds.RAY_CLUSTER)) == []
    assert [name for name in ("code", "unrelated") if target.kube.find(kinds.CONFIG_MAP, "default", name)] == [
        "unrelated"
    ]


def it_is_found_and_not_installed_twice(api, target, put):
    flags = ["--set=resources.limits.cpu=300m", "--set=reconcileConcurrency=4", "--set=watchNamespace={a,b}"]
    target.helm("install", "ray", stand_in(), "--namespace=ops", "--create-namespace", "--skip-crds", *flags)

    state = api.wait_for(target.route("kuberay"), status="running", adoptable=True)
    assert (state["foreign"], state["version"], state["settings"]) == (True, "1.5.1", {})
    assert problems(put("kuberay")) == {"": "installed-elsewhere"}


def a_pending_release_is_named_and_recovered(api, target):
    # Helm holds the release pending while it waits for a pod, and is killed there.
    with (
        target.kubelet.paused(),
        target.helm_in_background(
            "upgrade", "ray", stand_in(), "--namespace=ops", "--reuse-values", "--set=replicas=2", "--wait=watcher"
        ),
    ):
        eventually(lambda: operator_of(target, "ops")["spec"]["replicas"] == 2)
    eventually(lambda: [item["code"] for item in api.get(target.route("kuberay"))["findings"]] == ["release-pending"])

    api.succeed(api.request("POST", target.route("kuberay", "recover/")))

    assert [revision.status for revision in revisions(target.kube, "ray")][-2:] == ["failed", "deployed"]
    assert operator_of(target, "ops")["spec"]["replicas"] == 1


def adoption_keeps_its_values_and_applying_them_changes_nothing_that_runs(api, target, put):
    api.wait_for(target.route("kuberay"), adoptable=True)
    api.succeed(api.request("POST", target.route("kuberay", "adopt/")))

    settings = api.get(target.route("kuberay"))["settings"]
    assert (settings["namespace"], settings["cpu_limit"], settings["memory_limit"]) == ("ops", "300m", "512Mi")
    assert (settings["watched_namespaces"], settings["values"]) == (["a", "b"], {"reconcileConcurrency": 4})
    assert (settings["cpu_request"], settings["memory_request"]) == ("", "")
    assert put("kuberay", "?dry_run=true").json()["restarts"] == []
    template = operator_of(target, "ops")["spec"]["template"]
    api.succeed(put("kuberay"))
    assert operator_of(target, "ops")["spec"]["template"] == template
    assert {"--reconcile-concurrency=4", "--watch-namespace=a,b"} <= set(container_of(target, "ops")["args"])


def a_later_change_by_hand_is_flagged_and_can_be_adopted_too(api, target, put):
    by_hand = ["--namespace=ops", "--reuse-values", "--force-conflicts", "--set=resources.limits.memory=4Gi"]
    target.helm("upgrade", "ray", stand_in(), *by_hand)

    api.wait_for(target.route("kuberay"), adoptable=True)
    assert "changed-by-hand" in [item["code"] for item in put("kuberay", "?dry_run=true").json()["findings"]]
    api.succeed(api.request("POST", target.route("kuberay", "adopt/")))
    state = api.wait_for(target.route("kuberay"), status="running")
    assert (state["settings"]["memory_limit"], state["findings"]) == ("4Gi", [])


def one_with_no_quotas_shows_none_and_its_form_plans_none(page, api, target):
    by_hand = ["--namespace=ops", "--force-conflicts", "--set=resources=null"]
    target.helm("upgrade", "ray", stand_in(), *by_hand)
    api.wait_for(target.route("kuberay"), adoptable=True)
    api.succeed(api.request("POST", target.route("kuberay", "adopt/")))

    page.goto(f"/{target.route('kuberay', 'configure/')}")
    for label in ("CPU request", "CPU limit", "Memory request", "Memory limit"):
        expect(page.get_by_label(label, exact=True)).to_have_value("")
    page.get_by_role("button", name="Review the plan").click()

    expect(page.locator("#plan")).to_contain_text("No change.")
    expect(page.locator("#restarts")).to_have_text("Nothing restarts.")


def one_uninstalled_by_hand_has_leftovers_and_can_be_forgotten(api, target):
    stuck = ray_cluster("stuck", "default")
    stuck["metadata"]["finalizers"] = ["ray.io/gcs-ft-redis-cleanup-finalizer"]
    target.kube.create(kinds.RAY_CLUSTER, stuck)
    target.helm("uninstall", "ray", "--namespace=ops")
    api.wait_for(target.route("kuberay"), status="failed")
    eventually(
        lambda: b"clear its leftovers" in api.request("DELETE", target.route("kuberay", "?delete_workloads=true")).data
    )

    assert any("rayclusters.ray.io" in item["id"] for item in api.get(target.route("kuberay", "leftovers/"))["results"])
    target.kube.patch(kinds.RAY_CLUSTER, "default", "stuck", {"metadata": {"finalizers": None}})
    api.succeed(api.request("DELETE", target.route("kuberay", "?delete_workloads=true")))
    api.wait_for(target.route("kuberay"), status="not_installed")


def one_that_cce_manages_is_shown_as_theirs_and_left_alone(api, target, put):
    target.helm("install", "cceaddon-kuberay", stand_in(), "--skip-crds")

    state = api.wait_for(target.route("kuberay"), status="running", vendor="CCE")
    assert not state["adoptable"]
    assert [put("kuberay").status, api.request("DELETE", target.route("kuberay")).status] == [409, 409]
    target.helm("uninstall", "cceaddon-kuberay")
    api.wait_for(target.route("kuberay"), status="not_installed")
