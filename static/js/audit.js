// The rows show the reader's local time, so the dates to filter by are local too.
const field = document.getElementById("time-zone");
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
const filteredElsewhere = field.value !== timeZone && (field.form.since.value || field.form.until.value);
field.value = timeZone;
// htmx listens to the form only once the page has loaded.
if (filteredElsewhere) addEventListener("load", () => field.form.requestSubmit());
