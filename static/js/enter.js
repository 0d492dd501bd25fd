// Enter in a field presses the button that stands with it. A browser would press the form's first, wherever that is.

const SECTION = "details, form";
const OWN_USE = ["button", "submit", "reset", "image", "file"];

function buttonOf(field, buttons) {
  for (let section = field.closest(SECTION); section; section = section.parentElement.closest(SECTION)) {
    const button = buttons.find((candidate) => !candidate.hidden && candidate.closest(SECTION) === section);
    if (button) return button;
  }
}

export function pressNearestOnEnter(event) {
  const field = event.target;
  // Safari ends a Chinese word's composition before it reports the key, and leaves only the code to tell by.
  if (event.key !== "Enter" || event.isComposing || event.keyCode === 229 || event.defaultPrevented) return;
  if (!field.matches("input, select") || !field.form || OWN_USE.includes(field.type)) return;
  const buttons = [...field.form.elements].filter((element) => element.type === "submit");
  const button = buttonOf(field, buttons);
  if (button === buttons[0]) return;
  event.preventDefault();
  // A row's checkbox has no button of its own, and Enter in a list only confirms the choice.
  if (field.matches("input")) button?.click();
}
