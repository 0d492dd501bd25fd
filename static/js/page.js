import { countChosen, offerBulk } from "./bulk.js";
import { pressNearestOnEnter } from "./enter.js";
import { offerApiCalls } from "./api_calls.js";
import { offerFinder } from "./finder.js";
import { keepLive } from "./live.js";
import { followLog, offerNewPods } from "./logs.js";
import { savePreference } from "./preferences.js";
import { spareTheReader } from "./sparing.js";
import { showTimes } from "./times.js";

function afterRender() {
  showTimes();
  offerNewPods();
  countChosen();
  for (const log of document.querySelectorAll("[data-stick]:not(:hover, :focus)")) log.scrollTop = log.scrollHeight;
  // An operation that has succeeded leads on to what it made.
  const next = document.querySelector("a[data-follow]");
  if (next) location.replace(next.href);
}

async function copy(button) {
  const block = button.previousElementSibling;
  getSelection().selectAllChildren(block);
  // Without HTTPS there is no clipboard; the text is then left selected.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(block.textContent);
  button.textContent = button.dataset.copy;
}

// A sign-in on another tab changes the CSRF token. The forms of this one go on working with the cookie's.
function renewCsrfTokens() {
  const named = (name) => document.cookie.match(`(?:^|; )${name}=(\\w+)`)?.[1];
  const token = named("__Host-raydeck_csrf") ?? named("raydeck_csrf");
  if (token) for (const field of document.getElementsByName("csrfmiddlewaretoken")) field.value = token;
}

addEventListener("focus", renewCsrfTokens);
document.addEventListener("submit", renewCsrfTokens, { capture: true });
document.addEventListener("htmx:afterSettle", afterRender);
document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) copy(button);
  if (event.target.closest("#hide-checklist")) {
    savePreference("hide-checklist", "1");
    location.reload();
  }
});
document.addEventListener("keydown", pressNearestOnEnter);
document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submit]")) event.target.form.requestSubmit();
});
document.addEventListener("input", ({ target }) => {
  const languages = document.getElementById("language-switch");
  if (languages && target.form?.method === "post" && !target.closest(".tick")) languages.dataset.confirm = languages.dataset.question;
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  // A double click must not start two operations.
  if (form.dataset.sent || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  form.dataset.sent = "true";
  event.submitter?.classList.add("btn-loading");
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

// The groups that fold come last in the menu, where a short window would hide them.
for (const group of document.querySelectorAll("#menu details")) {
  const reveal = () => group.open && (group.parentNode.scrollTop = group.offsetTop);
  group.addEventListener("toggle", reveal);
  reveal();
}

afterRender();
document.querySelector(".is-invalid")?.focus();
setInterval(showTimes, 1000, "time[data-style=age]");
offerFinder(document.getElementById("finder"));
offerApiCalls(document.getElementById("api-call"));
offerBulk();
spareTheReader(document.getElementById("live"));
keepLive(document.getElementById("live"), document.getElementById("connection-lost"));
const log = document.getElementById("log");
if (log) followLog(log, document.getElementById("log-note"));
