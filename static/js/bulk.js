// Ticking a list's rows.

const boxes = () => [...document.querySelectorAll("input[form=bulk]")];

export function countChosen() {
  const [bar, all] = ["bulk", "bulk-all"].map((id) => document.getElementById(id));
  if (!bar) return;
  const count = boxes().filter((box) => box.checked).length;
  bar.hidden = !count;
  bar.querySelector("[data-count]").textContent = count;
  if (all) Object.assign(all, { checked: count === boxes().length, indeterminate: count && count < boxes().length });
}

export function offerBulk() {
  // The filters may have changed since the page came, and are to be there again afterwards.
  document.getElementById("bulk")?.addEventListener("submit", ({ target }) => {
    // A button's name hides the form's own `action`.
    target.setAttribute("action", target.getAttribute("action").split("?")[0] + location.search);
  });
  document.addEventListener("change", ({ target }) => {
    const wanted = target.checked;
    // By a click, so that live updates know each to be the reader's doing.
    if (target.id === "bulk-all") boxes().forEach((box) => box.checked === wanted || box.click());
    countChosen();
  });
}
