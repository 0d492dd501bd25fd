// A section with `data-charts` names a route, and its selects are parameters. Each figure in it names its lines, and
// each `data-value` a number, as paths into the reply.
import uPlot from "../vendor/uPlot.esm.js";

const REFRESH_MS = 30000;
// Sums over days cost more to read, and change slowly.
const SUMS_REFRESH_MS = 300000;
// For a section with `data-run`, whose value says whether the run is `running` or `over`.
const RUN_REFRESH_MS = 5000;
const WHOLE = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000];
const UNITS = {
  cpu: { scale: 1, suffix: "", height: 190 },
  memory: { scale: 2 ** 30, suffix: " GiB", height: 190 },
  count: { scale: 1, suffix: "", height: 100, steps: WHOLE },
  replicas: { scale: 1, suffix: "", height: 150, steps: WHOLE },
  milliseconds: { scale: 1, suffix: " ms", height: 150, width: 84 },
  sum: { scale: 1, suffix: "", height: 150 },
};
const language = document.documentElement.lang;
const number = new Intl.NumberFormat(language, { maximumSignificantDigits: 3 });
const MOMENT = { dateStyle: "medium", timeStyle: "short" };
const CLOCK = { timeStyle: "short" };
const SECONDS = { timeStyle: "medium" };
const DAY = { month: "short", day: "numeric" };
const MONTH = { year: "numeric", month: "short" };
// How the axis and the legend name one step of a reply whose values are sums.
const STEPS = { hour: [{ ...DAY, hour: "numeric", minute: "numeric" }, MOMENT], day: [DAY, { dateStyle: "medium" }], month: [MONTH, MONTH] };
// Samples have a `step` too, but in seconds.
const isSums = (reply) => reply.step in STEPS;
const plots = new Map();
const replies = new Map();
const dueAt = new WeakMap();

function timeFormat(style, timeZone) {
  const { format } = new Intl.DateTimeFormat(language, { ...style, timeZone, hourCycle: "h23" });
  return (seconds) => format(seconds * 1000);
}

// A canvas knows no CSS variables, so the browser is asked what one comes to.
function colour(name, opacity = 1) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `color-mix(in srgb, var(--tblr-${name}) ${opacity * 100}%, transparent)`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

const valueAt = (reply, path) => path.split(".").reduce((inner, key) => inner[key], reply);
const linesOf = (figure) => [...figure.querySelectorAll(":scope > span")];

// While the pointer is elsewhere, the legend shows the latest values. A sum belongs to its own step alone.
const orLatest = (format) => (plot, value, line, index) => {
  const shown = index === null ? plot.data[line].findLast((item) => item !== null || !plot.scales.x.time) : value;
  return shown === null || shown === undefined ? "—" : format(shown);
};

// Steps stand side by side, each in the middle of its own width, on a shade where the record has gaps.
function asSteps(options, figure) {
  const { step, time_zone: zone } = replies.get(figure);
  const [short, long] = STEPS[step].map((style) => timeFormat(style, zone));
  const named = (format) => (index) => (replies.get(figure).times[index] ? format(replies.get(figure).times[index]) : "");
  options.scales.x = { time: false, range: ({ data: [at] }) => [-0.5, at.length - 0.5] };
  options.series[0].value = orLatest(named(long));
  Object.assign(options.axes[0], {
    grid: { show: false },
    space: step === "hour" ? 110 : 70,
    incrs: [1, 2, 3, 6, 7, 12, 14, 24, 48, 120],
    values: (plot, ticks) => ticks.map(named(short)),
  });
  const shade = (plot) => {
    plot.ctx.save();
    plot.ctx.fillStyle = colour("secondary", 0.12);
    replies.get(figure).has_gaps.forEach((hasGaps, index) => {
      const [left, right] = [index - 0.5, index + 0.5].map((edge) => Math.round(plot.valToPos(edge, "x", true)));
      if (hasGaps) plot.ctx.fillRect(left, plot.bbox.top, right - left, plot.bbox.height);
    });
    plot.ctx.restore();
  };
  options.hooks = { drawClear: [shade] };
  options.series.slice(1).forEach((line) => {
    if (line.fill) line.paths = uPlot.paths.bars({ size: [0.7, 60] });
    line.points = { show: !line.fill, size: 5, fill: line.stroke };
  });
}

function create(figure) {
  const unit = UNITS[figure.dataset.chart];
  const amount = (value) => number.format(value) + unit.suffix;
  const faint = { stroke: () => colour("border-color"), width: 1 };
  const axis = { stroke: () => colour("secondary"), grid: faint, ticks: { show: false } };
  const series = linesOf(figure).map(({ dataset, textContent }) => ({
    label: textContent,
    stroke: colour(dataset.colour),
    fill: "filled" in dataset ? colour(dataset.colour, 0.15) : undefined,
    dash: "dashed" in dataset ? [6, 4] : undefined,
    width: 1.5,
    // A line that is often empty has points that stand alone.
    points: "dotted" in dataset ? { show: true, size: 3, fill: colour(dataset.colour) } : { show: (plot) => plot.data[0].length < 3 },
    value: orLatest(amount),
  }));
  const times = (plot, ticks, index, space, step) => ticks.map(timeFormat(step < 60 ? SECONDS : step < 86400 ? CLOCK : DAY));
  // A run may last only seconds.
  const [moment, shortest] = figure.closest("[data-run]") ? [{ ...MOMENT, ...SECONDS }, 10] : [MOMENT, 600];
  const options = {
    width: figure.clientWidth,
    height: unit.height,
    series: [{ label: figure.closest("[data-time]").dataset.time, value: orLatest(timeFormat(moment)) }, ...series],
    scales: {
      x: { range: ({ data: [at] }) => (at.length ? [Math.min(at[0], at.at(-1) - shortest), at.at(-1)] : [0, 1]) },
      y: { range: (plot, least, most) => [0, most * 1.1 || 1] },
    },
    axes: [{ ...axis, size: 30, space: 70, values: times }, { ...axis, size: unit.width ?? 64, incrs: unit.steps, values: (plot, ticks) => ticks.map(amount) }],
    cursor: { drag: { x: false }, y: false },
  };
  if (!unit.steps) delete options.axes[1].incrs;
  if (isSums(replies.get(figure))) asSteps(options, figure);
  const plot = new uPlot(options, [[], ...series.map(() => [])], figure);
  new ResizeObserver(() => figure.isConnected && plot.setSize({ width: figure.clientWidth, height: unit.height })).observe(figure);
  return plot;
}

function draw(figure, reply) {
  const { scale } = UNITS[figure.dataset.chart];
  const lines = linesOf(figure).map(({ dataset }) =>
    dataset.line ? valueAt(reply, dataset.line) : reply.times.map(() => Number(dataset.level)),
  );
  replies.set(figure, reply);
  if (!plots.has(figure)) plots.set(figure, create(figure));
  plots.get(figure).setData([isSums(reply) ? [...reply.times.keys()] : reply.times, ...lines.map((line) => line.map((value) => value && value / scale))]);
}

function addressOf(section) {
  const address = new URL(section.dataset.charts, location);
  if ("local" in section.dataset) address.searchParams.set("time_zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  section.querySelectorAll("select[name]").forEach(({ name, value }) => address.searchParams.set(name, value));
  return address.href;
}

async function refresh(section) {
  if (performance.now() < dueAt.get(section)) return;
  const note = (name) => section.querySelector(`[data-when=${name}]`);
  const address = addressOf(section);
  const answer = await fetch(address).catch(() => null);
  note("failed").hidden = Boolean(answer?.ok);
  if (!answer?.ok) return;
  const whole = await answer.json();
  if (address !== addressOf(section)) return;
  section.querySelectorAll("[data-value]").forEach((place) => (place.textContent = valueAt(whole, place.dataset.value).toLocaleString(language)));
  if (section.dataset.run === "over") dueAt.set(section, Infinity);
  if (isSums(whole)) dueAt.set(section, performance.now() + SUMS_REFRESH_MS);
  const reply = section.dataset.container ? whole.usage.find((item) => item.container === section.dataset.container) : whole;
  note("empty").hidden = Boolean(reply?.times.length);
  section.querySelector(".charts").hidden = !reply?.times.length;
  if (reply?.times.length) section.querySelectorAll("[data-chart]").forEach((figure) => draw(figure, reply));
}

const refreshAll = (which = "[data-charts]") => document.querySelectorAll(which).forEach(refresh);
refreshAll();
setInterval(() => document.hidden || refreshAll(), REFRESH_MS);
setInterval(() => document.hidden || refreshAll("[data-run=running]"), RUN_REFRESH_MS);
document.addEventListener("change", ({ target }) => target.matches("[data-charts] select") && refresh(target.closest("[data-charts]")));
// A live update may have replaced a run's section, or one with `data-replaced`.
document.addEventListener("htmx:afterSettle", () => {
  plots.forEach((plot, figure) => {
    if (figure.isConnected) return;
    plot.destroy();
    plots.delete(figure);
    replies.delete(figure);
  });
  refreshAll(":is([data-run], [data-replaced]):not(:has(.uplot))");
});
new MutationObserver(() => plots.forEach((plot) => plot.redraw())).observe(document.documentElement, { attributeFilter: ["data-bs-theme"] });
