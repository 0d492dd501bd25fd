// Under each switch for reclaimed capacity that is on: how many such workers fit now, and whether the head does.
const REFRESH_MS = 15000;
const PAUSE_MS = 250;

async function show(form, block) {
  const note = block.querySelector(".reclaimed-room");
  const toggle = block.querySelector("[type=checkbox]");
  const own = (name) => form.elements[toggle.name.replace(/reclaimed$/, name)]?.value.trim() ?? "";
  const head = (name) => form.elements[`head_${name}`]?.value.trim() ?? "";
  const query = new URLSearchParams({
    cpu: own("cpu_limit") || own("cpu_request"),
    memory: own("memory_limit") || own("memory_request"),
    head_cpu: head("cpu_limit") || head("cpu_request"),
    head_memory: head("memory_limit") || head("memory_request"),
    node_selector: own("node_selector") || form.elements.node_selector?.value || "",
    tolerations: own("tolerations") || form.elements.tolerations?.value || "",
  });
  const asked = (note.dataset.asked = toggle.checked ? query.toString() : "");
  const answer = asked && (await fetch(`${form.dataset.api}reclaimed-room/?${asked}`).catch(() => null));
  const room = answer?.ok && (await answer.json());
  if (asked !== note.dataset.asked) return;
  note.hidden = !room;
  if (!room) return;
  note.textContent = room.obstacle || `${form.querySelector("#colocating").dataset.room} ${room.workers}. ${room.head} ${room.loss}`;
  note.classList.toggle("lacking", Boolean(room.head) || room.workers < Math.max(Number(own("replicas")) || 0, 1));
}

export function keepRoomShown(form) {
  const showAll = () => form.querySelectorAll("[data-reclaimed]").forEach((block) => show(form, block));
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(showAll, PAUSE_MS);
  });
  setInterval(() => document.hidden || showAll(), REFRESH_MS);
  showAll();
}
