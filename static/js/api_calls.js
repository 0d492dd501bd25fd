// A form's button that shows the API call for what is filled in.

async function ask(dialog, form) {
  // `form.action` would be a field, where one is called so.
  const action = new URL(form.getAttribute("action") ?? "", location);
  const url = `${dialog.dataset.url}?form=${encodeURIComponent(action.pathname + action.search)}`;
  const reply = await fetch(url, { method: "POST", body: new FormData(form), redirect: "error" });
  if (!reply.ok) throw new Error(reply.statusText);
  return reply.text();
}

export function offerApiCalls(dialog) {
  const content = dialog.querySelector("[data-content]");
  document.addEventListener("click", async (event) => {
    const form = event.target.closest("[data-api-call]")?.form;
    if (!form) return;
    try {
      content.innerHTML = await ask(dialog, form);
    } catch {
      content.textContent = dialog.dataset.lost;
    }
    dialog.showModal();
  });
}
