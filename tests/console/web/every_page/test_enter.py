"""What Enter does in each field of each form."""

import re

import pytest

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.timeout(1200)]

# Drawing a page takes far longer than fetching it, and most have nothing to fill in but a search.
FIELD = re.compile(r'<input(?![^>]*type="(hidden|search)")[^>]* name=')
# Stops each submission, and notes the button that made it.
WATCH = """() => {
  document.querySelectorAll("details").forEach((fold) => (fold.open = true));
  document.querySelectorAll("form").forEach((form) => (form.noValidate = true));
  window.pressed = [];
  addEventListener("submit", (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
    pressed.push([document.activeElement, event.submitter]);
  }, true);
  window.fields = [...document.querySelectorAll("input:not([type=file])")]
    .filter((field) => field.form?.method === "post" && field.checkVisibility() && !field.disabled);
  // Neighbours of one type in one block behave alike, and a key press takes time.
  const block = (field) => field.closest("details, fieldset, .card-body, table, form");
  const alike = (one, other) => other && block(one) === block(other) && one.type === other.type;
  fields = fields.filter((field, at) => !alike(field, fields[at - 1]));
  return fields.length;
}"""
# The reader expects the next button below the field, unless that is tucked into another fold or bar.
SURPRISES = """() => fields.flatMap((field) => {
  const next = [...field.form.querySelectorAll("button")].find((button) =>
    button.type === "submit" && button.checkVisibility()
    && field.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_FOLLOWING
    && button.closest("details, form").contains(field));
  const button = pressed.find(([focused]) => focused === field)?.[1];
  const [expected, got] = [next, button].map((item) => item ? item.textContent.trim() || "a hidden button" : "nothing");
  return next === button ? [] : [`Enter in ${field.name} pressed ${got}, not ${expected}`];
})"""


def press_enter_everywhere(page):
    """How many fields were tried, and what went wrong."""
    count = page.evaluate(WATCH)
    for index in range(count):
        page.evaluate("(index) => fields[index].focus({preventScroll: true})", index)
        page.keyboard.press("Enter")
    return count, page.evaluate(SURPRISES)


def test_enter_presses_the_button_that_stands_with_the_field(page, stocked):
    results = {}
    for path in stocked.paths:
        reply = page.request.get(path, max_redirects=0)
        assert reply.status == 200, path
        if FIELD.search(reply.text()):
            page.goto(path)
            results[path] = press_enter_everywhere(page)

    assert sum(count for count, _surprises in results.values()) > 80
    assert [f"{path}: {surprise}" for path, (_count, found) in results.items() for surprise in found] == []


def test_enter_does_not_apply_a_plan_that_is_shown_above_its_form(page):
    """These pages' cluster does not answer, so it has no plans. Their button is tied to the form like this one."""
    page.goto("/account/tokens/")
    page.locator("form:has([name=name])").evaluate("""(form) => {
      form.id = "reviewed-form";
      form.insertAdjacentHTML("beforebegin", '<button form="reviewed-form">Apply the changes</button>');
    }""")
    count, surprises = press_enter_everywhere(page)

    assert (count > 0, surprises) == (True, [])
