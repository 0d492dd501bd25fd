import { isSelected } from "./sparing.js";

const { lang } = document.documentElement;
// The page's language, in the reader's own variety of it if they have one.
const locale = navigator.language.startsWith(lang.slice(0, 2)) ? undefined : lang;
const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]].map(([size, unit]) => [
  size,
  new Intl.NumberFormat(lang, { style: "unit", unit, unitDisplay: "narrow", useGrouping: false }),
]);

function age(moment) {
  const seconds = Math.max(Math.floor((Date.now() - moment) / 1000), 0);
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  return unit.format(Math.floor(seconds / size));
}

const STYLES = {
  age,
  clock: new Intl.DateTimeFormat(locale, { timeStyle: "medium", hourCycle: "h23" }).format,
  date: new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" }).format,
};

export function showTimes(selector = "time[data-style]") {
  for (const element of document.querySelectorAll(selector)) {
    const moment = new Date(element.dateTime);
    const text = STYLES[element.dataset.style](moment);
    if (element.textContent !== text && !isSelected(element)) element.textContent = text;
    element.title ||= moment.toString();
  }
}
