import base64

import pytest
import yaml
from playwright.sync_api import expect

from console.core.documents import write_documents
from console.kube import kinds
from console.kube.objects import dig
from raydeck.folder import MAX_BYTES
from tests.ray_mgmt.create.making import DOS, unflagged, zipped
from tests.ray_mgmt.samples import config_map, ray_service, unique
from tests.ray_mgmt.web.test_pages import click, open_form

pytestmark = pytest.mark.live


def create_in_place(page, picker, what, **fields):
    expect(picker).to_contain_text(what)
    picker.select_option(label=f"{what}…")
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        dialog.locator(f"[name={name}]").fill(value)
    dialog.get_by_role("button", name="Create").click()
    return dialog


def test_a_cluster_with_groups_and_things_created_in_place(page, kube):
    namespace = unique("team")
    page.goto("/clusters/test/rayclusters/new/")
    page.get_by_label("Name", exact=True).fill("made")
    create_in_place(page, page.get_by_label("Namespace"), "New namespace", name=namespace, cpu="64")
    expect(page.locator("#id_namespace")).to_have_value(namespace)

    shared = page.get_by_role("group", name="Every pod")
    shared.get_by_text("Variables, volumes and placement").click()
    shared.get_by_role("button", name="Add variables from").click()
    dialog = create_in_place(page, shared.get_by_label("Variables from"), "New Secret", name="Keys", values="KEY=hush")
    expect(dialog.locator("#new_name_notes")).to_contain_text("Use lower-case letters")
    dialog.get_by_label("Name").fill("keys")
    dialog.get_by_role("button", name="Create").click()
    expect(shared.get_by_label("Variables from")).to_have_value("Secret/keys")
    assert "hush" not in page.content()

    expect(page.get_by_label("Maximum")).to_be_hidden()
    page.get_by_label("Autoscaling").check()
    click(page, "Add a worker group")
    groups = page.get_by_role("group", name="Worker group")
    groups.first.get_by_role("button", name="Remove this group").click()
    groups.get_by_label("Maximum").fill("0")
    groups.get_by_text("More for this group").click()
    groups.get_by_role("button", name="Add a volume").click()
    create_in_place(page, groups.get_by_label("Volume"), "New volume claim", name="data", size="1Gi")
    expect(groups.get_by_label("Volume")).to_have_value("PersistentVolumeClaim/data")
    groups.get_by_label("Mounted at").fill("/data")
    click(page, "Create the cluster")
    expect(groups).to_contain_text("The maximum cannot be below")
    groups.get_by_label("Maximum").fill("3")
    groups.get_by_label("Maximum").press("Enter")

    page.wait_for_url(f"**/namespaces/{namespace}/rayclusters/made/")
    [group] = kube.find(kinds.RAY_CLUSTER, namespace, "made")["spec"]["workerGroupSpecs"]
    pod = group["template"]["spec"]
    assert (group["groupName"], group["maxReplicas"]) == ("workers-2", 3)
    assert pod["volumes"] == [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    assert pod["containers"][0]["envFrom"] == [{"secretRef": {"name": "keys"}}]
    assert base64.b64decode(kube.find(kinds.SECRET, namespace, "keys")["data"]["KEY"]) == b"hush"


def test_a_warning_is_shown_beside_its_field_and_does_not_block(page, api, namespace):
    open_form(page, api, namespace, "rayclusters/new/")
    page.get_by_label("Name", exact=True).fill("tight")
    for bound in ("request", "limit"):
        page.locator(f"#id_head_memory_{bound}").fill("512Mi")
    click(page, "Check only")
    expect(page.locator("#id_head_memory_limit_notes .note-warning")).to_be_visible()
    click(page, "Create the cluster")
    page.wait_for_url(f"**/namespaces/{namespace}/rayclusters/tight/")


def test_yaml_goes_to_the_form_of_its_kind_and_back(page, api, namespace):
    config = "# mine\napplications:\n- {name: shop, import_path: 'shop:app'}\n"
    service = ray_service("shop", namespace, serveConfigV2=config, rayClusterDeletionDelaySeconds=5)
    open_form(page, api, namespace, "rayjobs/yaml/")
    page.get_by_label("Manifests").fill("kind: [")
    click(page, "Continue in the form")
    expect(page.locator("#main")).to_contain_text("This is not valid YAML")
    expect(page.get_by_label("Manifests")).to_have_value("kind: [")

    page.get_by_label("Manifests").fill(write_documents(config_map("code", namespace), service))
    page.locator("#ways").get_by_text("Form").click()
    expect(page.get_by_label("Import path")).to_have_value("shop:app")
    page.get_by_label("Name", exact=True).fill("store")
    page.locator("#ways").get_by_text("YAML").click()
    kept, back = yaml.safe_load_all(page.get_by_label("Manifests").input_value())
    service["metadata"]["name"] = "store"
    service["spec"]["rayClusterConfig"]["headGroupSpec"] |= {"rayStartParams": {}, "serviceType": "ClusterIP"}
    assert (kept, back) == (config_map("code", namespace), service)


def test_an_upload_outlives_a_refusal_a_template_and_a_clone(page, api, kube, namespace):
    archive = {"name": "p.zip", "mimeType": "application/zip", "buffer": zipped({"p/run.py": "", "p/a.txt": ""})}
    open_form(page, api, namespace, "rayjobs/new/")
    page.get_by_label("Files, or one zip").set_input_files(archive)
    click(page, "Run the job")
    expect(page.locator("#id_name_notes")).to_contain_text("Give it a name.")
    expect(page.locator("#uploaded")).to_contain_text("a.txt, run.py")
    page.get_by_label("Name", exact=True).fill("first")
    click(page, "Continue in YAML")
    click(page, "Create")
    page.wait_for_url(f"**/namespaces/{namespace}/rayjobs/first/")

    click(page, "More")
    page.evaluate("htmx.ajax('GET', '', {source: '#live', swap: 'morph:innerHTML'})")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export YAML").click()
    assert [item["kind"] for item in yaml.safe_load_all(download.value.path().read_text())] == ["ConfigMap", "RayJob"]
    click(page, "More")
    page.get_by_role("link", name="Save as a template").click()
    page.get_by_label("Template name").fill("mine")
    page.keyboard.press("Enter")
    expect(page.locator("#main")).to_contain_text(f"Saved as the template {namespace}/mine")
    assert "?template=" in page.url
    page.get_by_text("Save as a template").click()
    page.get_by_label("Template name").fill("mine")
    click(page, "Save the template")
    expect(page.locator("#id_template_name_notes")).to_contain_text("There is already a template")

    page.get_by_role("link", name="Templates", exact=True).click()
    page.locator("#saved tr", has_text=namespace).get_by_role("link", name="Use").click()
    expect(page.locator("#uploaded")).to_contain_text("2 files")
    click(page, "Run the job")
    page.wait_for_url(f"**/namespaces/{namespace}/rayjobs/first-copy/")
    assert dig(kube.find(kinds.RAY_JOB, namespace, "first-copy"), "spec", "entrypoint") == "python run.py"


def choose_zip(page, content):
    archive = {"name": "p.zip", "mimeType": "application/zip", "buffer": content}
    page.get_by_label("Files, or one zip").set_input_files(archive)


def test_a_job_gets_the_files_the_command_and_the_requirements_that_its_form_shows(page, api, kube, namespace):
    command, requirements = page.get_by_label("Command"), page.get_by_label("pip requirements")
    open_form(page, api, namespace, "rayjobs/new/")
    page.get_by_label("Name", exact=True).fill("shown")
    choose_zip(page, zipped({"old.py": "", "requirements.txt": "six", ".gitignore": ".env", ".env": "", ".git/a": ""}))
    click(page, "Run the job")
    expect(page.locator("#unseen")).to_contain_text("leave out: .env.")
    expect(page.locator("#left-out")).to_contain_text(".env listed in .gitignore")
    expect(command).to_have_value("python old.py")
    expect(requirements).to_have_value("six")

    choose_zip(page, zipped({"old.py": "", "requirements.txt": "numpy"}))
    click(page, "Run the job")
    expect(page.locator("#unseen")).to_contain_text("pip requirements")
    expect(requirements).to_have_value("numpy")

    requirements.fill("requests==2.31.0")
    from_windows = unflagged([b"new.py", "图片/a.png".encode("gbk")], DOS)
    choose_zip(page, from_windows)
    click(page, "Run the job")
    expect(page.locator("#id_name_encoding_notes")).to_contain_text("local code page")
    page.get_by_label("Encoding of the zip's names").select_option("gbk")
    click(page, "Run the job")
    expect(page.locator("#id_name_encoding_notes")).to_contain_text("Choose the zip again")
    choose_zip(page, from_windows)
    page.get_by_label("Encoding of the zip's names").select_option("gbk")
    click(page, "Run the job")
    expect(page.locator("#uploaded")).to_contain_text("图片/a.png")
    expect(page.locator("#id_entrypoint_notes")).to_contain_text("The command runs old.py")
    assert kube.find(kinds.RAY_JOB, namespace, "shown") is None

    command.fill("")
    click(page, "Run the job")
    page.wait_for_url(f"**/namespaces/{namespace}/rayjobs/shown/")
    spec = kube.find(kinds.RAY_JOB, namespace, "shown")["spec"]
    assert (spec["entrypoint"], yaml.safe_load(spec["runtimeEnvYAML"])["pip"]) == (
        "python new.py",
        ["requests==2.31.0"],
    )


@pytest.mark.parametrize("way", ["chosen", "dropped"])
def test_a_folder_becomes_the_working_folder(way, page, api, namespace, tmp_path):
    files = {"run.py": "print(1)", "__init__.py": "", "库/a.txt": "a", ".gitignore": "data\n.env", ".env": "hush"}
    for path, text in (files | {"data/x/big.bin": "hush", ".git/HEAD": "hush"}).items():
        (tmp_path / "p" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "p" / path).write_text(text)
    open_form(page, api, namespace, "rayjobs/new/")
    if way == "chosen":
        page.locator("#folder").set_input_files(tmp_path / "p")
    else:
        page.locator("#folder-drop").scroll_into_view_if_needed()
        box, browser = page.locator("#folder-drop").bounding_box(), page.context.new_cdp_session(page)
        drag = {"x": box["x"] + 5, "y": box["y"] + 5}
        drag["data"] = {"items": [], "files": [str(tmp_path / "p")], "dragOperationsMask": 1}
        for event in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": event, **drag})
    expect(page.locator("#folder-note")).to_contain_text("p: 4 files")
    assert "hush" not in page.evaluate("document.forms.compose.elements.files.files[0].text()")
    click(page, "Check only")
    expect(page.locator("#uploaded")).to_contain_text(".gitignore, __init__.py, run.py, 库/a.txt")
    expect(page.locator("#left-out")).to_contain_text("data/ listed in .gitignore")


def test_the_servers_limits_hold_before_anything_is_sent(page, api, namespace, tmp_path):
    open_form(page, api, namespace, "rayjobs/new/")
    files = page.locator("input[name=files]")
    files.set_input_files([{"name": f"{n}.py", "mimeType": "text/plain", "buffer": b"1"} for n in range(101)])
    assert files.evaluate("(input) => input.validationMessage").startswith("Choose up to 100 files and 100 MiB")

    with (tmp_path / "weights.bin").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    page.locator("#folder").set_input_files(tmp_path)
    expect(page.locator("#folder-note")).to_contain_text("past the limit of 100 MiB or 20,000 files")
