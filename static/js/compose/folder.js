// A chosen or dropped folder becomes one zip in the form's file input. What is ignored is neither read nor sent.

const IGNORE_FILE = /(^|\/)\.(git|ray)ignore$/;
const MIB = 2 ** 20;

class Refusal extends Error {}

function limit(name) {
  return Number(document.getElementById("upload").dataset[name]);
}

// Each gives a folder's items as { name, file } or { name, list }, where both are asynchronous functions.
function listOfEntry(entry) {
  return async () => {
    const reader = entry.createReader();
    const found = [];
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) found.push(...some);
    return found.map(itemOf);
  };
}

function itemOf(entry) {
  return { name: entry.name, ...(entry.isDirectory ? { list: listOfEntry(entry) } : { file: () => new Promise((...ends) => entry.file(...ends)) }) };
}

function listOfFiles(files, depth) {
  return async () => {
    const byName = Map.groupBy(files, (file) => file.webkitRelativePath.split("/")[depth]);
    return [...byName].map(([name, inside]) => ({
      name,
      ...(inside[0].webkitRelativePath.split("/").length > depth + 1 ? { list: listOfFiles(inside, depth + 1) } : { file: async () => inside[0] }),
    }));
  };
}

async function ignoredAmong(form, paths, ignoreFiles) {
  const namespace = form.elements.ray_cluster?.value.split("/")[0] || form.elements.namespace.value;
  const headers = { "Content-Type": "application/json", "X-CSRFToken": form.elements.csrfmiddlewaretoken.value };
  const ignored = new Set();
  for (let start = 0; start < paths.length; start += 5000) {
    const body = JSON.stringify({ paths: paths.slice(start, start + 5000), ignore_files: ignoreFiles });
    const reply = await fetch(`${form.dataset.api}namespaces/${namespace}/uploads/ignored/`, { method: "POST", headers, body });
    const answer = await reply.json();
    if (!reply.ok) throw new Refusal(answer.errors[0].detail);
    for (const path of answer.ignored) ignored.add(path);
  }
  return ignored;
}

/** A level at a time, so that an ignored folder is never entered. Its name is sent, for the form to list. */
async function readFolder(form, list, tooLarge) {
  const kept = new Map();
  const leftOut = new Map();
  const ignoreFiles = {};
  let size = 0;
  for (let level = [{ path: "", list }]; level.length; ) {
    const listed = await Promise.all(level.map(async (folder) => (await folder.list()).map((item) => ({ ...item, path: folder.path + item.name + (item.list ? "/" : "") }))));
    const items = listed.flat();
    for (const item of items.filter(({ path }) => IGNORE_FILE.test(path))) {
      // One byte too many is enough for the server to refuse it.
      item.content = await bytesOf((await item.file()).slice(0, limit("maxIgnoreBytes") + 1));
      ignoreFiles[item.path] = btoa(Array.from(item.content, (byte) => String.fromCharCode(byte)).join(""));
    }
    const ignored = await ignoredAmong(form, items.map(({ path }) => path), ignoreFiles);
    for (const item of items) {
      if (!ignored.has(item.path) && item.file) {
        kept.set(item.path, await item.file());
        size += kept.get(item.path).size;
        if (kept.size > limit("maxFiles") || size > limit("maxMib") * MIB) throw new Refusal(tooLarge);
      } else if (ignored.has(item.path) && (item.content || leftOut.size < 1000)) {
        leftOut.set(item.list ? `${item.path}-` : item.path, item.content ?? new Uint8Array());
      }
    }
    level = items.filter((item) => item.list && !ignored.has(item.path));
  }
  return { kept, leftOut, size };
}

async function bytesOf(blob) {
  return new Uint8Array(await blob.arrayBuffer());
}

async function zipOf(name, { kept, leftOut }) {
  const { Zip, ZipPassThrough } = await import("../../vendor/fflate.js");
  const pieces = [];
  const zip = new Zip((error, piece) => {
    if (error) throw error;
    pieces.push(piece);
  });
  for (const [path, content] of [...kept, ...leftOut]) {
    const entry = new ZipPassThrough(path);
    zip.add(entry);
    entry.push(content instanceof Blob ? await bytesOf(content) : content, true);
  }
  zip.end();
  return new File(pieces, `${name}.zip`, { type: "application/zip" });
}

// The server would turn these away before the form's own code could keep what was typed.
function checkFiles(input, isFolder) {
  const box = document.getElementById("upload");
  const bytes = isFolder ? 0 : [...input.files].reduce((sum, file) => sum + file.size, 0);
  input.setCustomValidity(input.files.length > limit("maxSingleFiles") || bytes > limit("maxMib") * MIB ? box.dataset.tooMany : "");
  input.reportValidity();
  box.classList.toggle("chosen", input.files.length > 0);
}

export function offerFolders(form) {
  const [zone, chooser, note] = ["folder-drop", "folder", "folder-note"].map((id) => document.getElementById(id));
  const { files, is_folder: isFolder } = form.elements;
  const invitation = note.textContent;

  function say(text, isError = false) {
    note.textContent = text;
    note.classList.toggle("text-danger", isError);
  }

  function put(chosen, folder) {
    files.files = chosen;
    isFolder.value = folder ? "true" : "";
    files.dispatchEvent(new CustomEvent("change", { detail: "folder" }));
  }

  async function take(name, list) {
    say(zone.dataset.reading);
    files.setCustomValidity(zone.dataset.reading);
    const transfer = new DataTransfer();
    try {
      const read = await readFolder(form, list, zone.dataset.tooLarge);
      transfer.items.add(await zipOf(name, read));
      const facts = { NAME: name, COUNT: read.kept.size, SIZE: (read.size / MIB).toFixed(1) };
      say(zone.dataset.chosen.replace(/NAME|COUNT|SIZE/g, (key) => facts[key]));
    } catch (error) {
      say(error instanceof Refusal ? error.message : zone.dataset.unreadable, true);
    }
    put(transfer.files, transfer.files.length > 0);
  }

  files.addEventListener("change", (event) => {
    if (event.detail !== "folder") {
      isFolder.value = "";
      say(invitation);
    }
    checkFiles(files, isFolder.value);
  });
  document.getElementById("choose-folder").addEventListener("click", () => chooser.click());
  chooser.addEventListener("change", async () => {
    const chosen = [...chooser.files];
    if (chosen.length) await take(chosen[0].webkitRelativePath.split("/")[0], listOfFiles(chosen, 1));
    chooser.value = "";
  });
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    if (entries.length === 1 && entries[0].isDirectory) {
      take(entries[0].name, listOfEntry(entries[0]));
    } else if (entries.some((entry) => entry.isDirectory)) {
      take("project", async () => entries.map(itemOf));
    } else {
      say(invitation);
      put(event.dataTransfer.files, false);
    }
  });
}
