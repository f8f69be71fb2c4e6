// The chart, with its legend, zoom and readout. A layer's key also names its colour in theme.css.

import { byId, element, reading } from "./common.js";

const LAYERS = [
  { key: "raw", label: "Raw", mark: "dots", on: true, points: { size: 4.5, width: 0 } },
  { key: "spline", label: "Spline and 95% band", short: "Spline", on: true, width: 1.25 },
  { key: "published", label: "Published", on: true, width: 2.25 },
  { key: "outlier", label: "Outliers", short: "Outlier", mark: "rings", on: true, points: { size: 10, width: 1.5 } },
  { key: "step", label: "Steps", short: "Step to", mark: "bars", on: true, width: 0 },
  { key: "median", label: "3", width: 1.25 },
  { key: "hanning", label: "H", width: 1.25 },
  { key: "tukey", label: "3RH", width: 1.25 },
  { key: "trial", label: "Trial", on: true, width: 2 },
];
const KEYS = ["ts", "low", "high", ...LAYERS.map(({ key }) => key)]; // the order of uPlot's columns

const box = byId("chart"), readout = byId("readout");
let colours = {}, columns = {}, noise, zoom = null, toggled;
let picked; // the time that a finger or the keyboard last chose

export const isDrawn = (key) => Boolean(LAYERS.find((layer) => layer.key === key).on);
export const onToggle = (listener) => (toggled = listener);

function swatch({ key, mark = "" }) {
  const node = element("i", { className: mark });
  node.style.color = `var(--${key})`;
  return node;
}

for (const layer of LAYERS) {
  const button = element("button", { type: "button", ariaPressed: isDrawn(layer.key) }, swatch(layer), layer.label);
  button.onclick = () => {
    button.ariaPressed = layer.on = !layer.on;
    toggled();
  };
  byId("legend").append((layer.button = button));
}

function seriesOf({ key, width, points }) {
  const stroke = () => colours[key];
  if (!points) return { stroke, width, spanGaps: true, points: { show: false } };
  const fill = () => (points.width ? "transparent" : colours[key]);
  return { stroke, paths: () => null, points: { show: true, stroke, fill, ...points } };
}

const axis = {
  font: `12px ${getComputedStyle(box).fontFamily}`,
  stroke: () => colours.muted,
  grid: { stroke: () => colours.grid, width: 1 },
  ticks: { show: false },
};

function timeLabels(_plot, times, _axis, _space, step) {
  const day = { month: "short", day: "numeric" }, clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const seconds = { ...clock, second: "2-digit", fractionalSecondDigits: step < 0.1 ? 3 : step < 1 ? 1 : undefined };
  const parts = step >= 86400 ? day : step >= 4 * 3600 ? { ...day, ...clock } : step >= 60 ? clock : seconds;
  return times.map((time) => new Date(time * 1000).toLocaleString([], parts));
}

/** Outliers may leave the frame, because one wild reading would flatten everything else. */
function valueRange(_plot, low, high) {
  if (low == null) return [0, 1];
  const span = high - low || Math.abs(high) / 50 || 1, [from, to] = timeRange();
  const inView = columns.outlier.filter((value, i) => value !== null && from <= columns.ts[i] && columns.ts[i] <= to);
  const near = inView.filter((value) => low - span < value && value < high + span);
  return [Math.min(low, ...near) - span / 10, Math.max(high, ...near) + span / 10];
}

function timeRange() {
  const first = columns.ts?.[0] ?? Date.now() / 1000, last = columns.ts?.at(-1) ?? first;
  return zoom ?? (last > first ? [first, last] : [first - 30, first + 30]);
}

/** Steps as dashed lines, and outliers beyond the frame as arrowheads at its edge. */
function drawMarks({ ctx, bbox, scales }) {
  const unit = devicePixelRatio, bottom = bbox.top + bbox.height;
  ctx.save();
  Object.assign(ctx, { strokeStyle: colours.step, fillStyle: colours.outlier, lineWidth: unit });
  ctx.setLineDash([4 * unit, 4 * unit]);
  columns.ts?.forEach((ts, i) => {
    if (ts < scales.x.min || ts > scales.x.max) return;
    const x = plot.valToPos(ts, "x", true), outlier = columns.outlier[i];
    if (columns.step[i] !== null) ctx.stroke(new Path2D(`M${x} ${bbox.top}V${bottom}`));
    if (outlier === null || (scales.y.min <= outlier && outlier <= scales.y.max)) return;
    const [tip, height] = outlier > scales.y.max ? [bbox.top, 8 * unit] : [bottom, -8 * unit];
    ctx.fill(new Path2D(`M${x} ${tip}l${5 * unit} ${height}h${-10 * unit}z`));
  });
  ctx.restore();
}

function showReadout({ cursor: { idx, left }, over }) {
  readout.hidden = idx == null || !(idx in columns.ts);
  if (readout.hidden) return;
  const time = new Date(columns.ts[idx] * 1000);
  const rows = LAYERS.filter(({ key }) => columns[key][idx] !== null).flatMap((layer) => [
    element("span", {}, swatch(layer), layer.short ?? layer.label),
    element("b", {}, reading(columns[layer.key][idx], noise)),
  ]);
  const day = time.toLocaleDateString(), clock = time.toLocaleTimeString([], { hourCycle: "h23" });
  readout.replaceChildren(element("span", {}, day), element("b", {}, clock), ...rows);
  const side = left > over.clientWidth / 2 ? -readout.offsetWidth - 12 : 12;
  readout.style.left = `clamp(0px, ${over.offsetLeft + left + side}px, 100% - ${readout.offsetWidth}px)`;
}

function zoomToSelection({ select: { left, width } }) {
  if (width > 8) setZoom([left, left + width].map((position) => plot.posToVal(position, "x")));
  plot.setSelect({ left: 0, width: 0 }, false);
}

const edge = { width: 0, spanGaps: true, points: { show: false }, auto: false, stroke: "transparent" };
const labelWidth = (_plot, labels) => 16 + 7 * Math.max(4, ...(labels ?? []).map((label) => label.length));
const valueLabels = (_plot, values, _axis, _space, step) => values.map((value) => reading(value, step * 10));

const plot = new uPlot({
  width: 600,
  height: 300,
  padding: [10, 10, 0, 0],
  pxAlign: 0,
  legend: { show: false },
  cursor: { y: false, points: { show: false }, drag: { setScale: false } },
  scales: { x: { range: timeRange }, y: { range: valueRange } },
  axes: [
    { ...axis, size: 28, space: 100, values: timeLabels },
    { ...axis, size: labelWidth, space: 36, values: valueLabels },
  ],
  series: [{}, edge, edge, ...LAYERS.map((layer) => ({ ...seriesOf(layer), auto: layer.key !== "outlier" }))],
  bands: [{ series: [2, 1], fill: () => colours.band }],
  hooks: { drawAxes: [drawMarks], setCursor: [showReadout], setSelect: [zoomToSelection] },
}, KEYS.map(() => []), box);

export function draw({ points, computed, summary }) {
  const sorted = points.toSorted((a, b) => a.ts - b.ts); // a late sample has an earlier time
  const column = (key, read) => sorted.map((point) => (isDrawn(key) ? read(point) ?? null : null));
  const lookUp = (key) => (point) => computed[key]?.get(point);
  const rawIf = (...flags) => (point) => (flags.includes(point.flag) ? point.raw : null);
  const readers = {
    raw: rawIf("ok", "step", "capped"),
    published: (point) => point.value,
    outlier: rawIf("outlier"),
    step: rawIf("step"),
  };
  columns = Object.fromEntries(LAYERS.map(({ key }) => [key, column(key, readers[key] ?? lookUp(key))]));
  columns.ts = sorted.map((point) => point.ts);
  columns.low = column("spline", lookUp("low"));
  columns.high = column("spline", lookUp("high"));
  noise = summary?.noise;
  LAYERS.at(-1).button.hidden = !sorted.some(lookUp("trial"));
  plot.setData(KEYS.map((key) => columns[key]));
}

export function reset() {
  draw({ points: [], computed: {} });
  setZoom(null);
}

/** A canvas cannot read CSS variables itself. */
export function restyle() {
  for (const key of ["muted", "grid", "band", ...LAYERS.map((layer) => layer.key)]) {
    readout.style.borderBottomColor = `var(--${key})`;
    colours[key] = getComputedStyle(readout).borderBottomColor;
  }
  readout.style.borderBottomColor = "";
  plot.redraw();
}

function setZoom(range) {
  zoom = range;
  byId("zoom-out").hidden = !zoom;
  plot.setData(plot.data);
}

function zoomIn() {
  const [from, to] = timeRange(), centre = from <= picked && picked <= to ? picked : to;
  if (to - from > 0.01) setZoom([(from + centre) / 2, (to + centre) / 2]);
}

function moveCursor(step) {
  const [from, to] = timeRange(), { ts } = columns, here = ts[plot.cursor.idx];
  const neighbour = step > 0 ? ts.find((t) => t > here) : ts.findLast((t) => t < here);
  const time = here === undefined ? ts.findLast((t) => t <= to) : neighbour;
  if (time === undefined) return;
  const shift = Math.min(time - from, 0) + Math.max(time - to, 0);
  if (shift) setZoom([from + shift, to + shift]);
  pick(time);
}

function pick(time) {
  picked = time;
  plot.setCursor({ left: plot.valToPos(time, "x"), top: 1 });
}

const zoomOut = () => setZoom(null);
byId("zoom-in").onclick = zoomIn;
byId("zoom-out").onclick = box.ondblclick = zoomOut;
box.onblur = () => plot.setCursor({ left: -10, top: -10 });

const keys = {
  ArrowLeft: () => moveCursor(-1),
  ArrowRight: () => moveCursor(1),
  "+": zoomIn,
  "-": zoomOut,
  Escape: zoomOut,
};

box.onkeydown = (event) => {
  if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
};

box.onpointerdown = box.onpointermove = ({ pointerType, clientX }) => {
  if (pointerType === "touch") pick(plot.posToVal(clientX - plot.over.getBoundingClientRect().left, "x"));
};

new ResizeObserver(() => {
  if (box.clientWidth) plot.setSize({ width: box.clientWidth, height: box.clientHeight });
}).observe(box);
