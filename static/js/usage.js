import { hasPreference, savePreference } from "./preferences.js";

// Periods and days are the reader's, and the console learns their time zone from this cookie.
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
if (!hasPreference("time-zone", timeZone)) {
  savePreference("time-zone", timeZone);
  const shown = document.querySelector("[data-time-zone]")?.dataset.timeZone;
  // A browser that refuses cookies would reload for ever.
  if (shown && shown !== timeZone && hasPreference("time-zone", timeZone)) location.reload();
}
