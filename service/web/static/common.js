// What every part of the page uses. Text from the daemon only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Leaves unchanged text alone, so that a selection survives and screen readers stay quiet. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** The daemon answered, and said no. */
export class Refusal extends Error {}

async function call(path, options) {
  // Relative to the page, which may lie under a proxy's path, and without any login that its address holds.
  const response = await fetch(`${location.origin}${location.pathname}api/${path}`, options);
  if ([400, 404].includes(response.status)) throw new Refusal((await response.json()).error);
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

export const get = (path, query = {}) =>
  call(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(5000) });

export const post = (path, body) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/**
 * Runs `work` again and again, never two at once, so a slow daemon or browser is simply asked less often.
 * Returns a function that asks for a run at once.
 */
export function repeat(seconds, work) {
  let timer, running = false, wanted = false;
  async function run() {
    wanted = running;
    if (running) return;
    clearTimeout(timer);
    running = true;
    await work().catch(console.warn); // the banner tells of a daemon that is away
    running = false;
    timer = setTimeout(run, wanted ? 0 : seconds * (document.hidden ? 10_000 : 1000));
  }
  document.addEventListener("visibilitychange", run);
  timer = setTimeout(run);
  return run;
}

export const count = (number) => number.toLocaleString();

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Shows as many digits as the noise leaves meaningful. */
export function reading(value, noise) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4 && !(noise > size))) return value.toExponential(3);
  if (!(noise > size * 1e-9)) return value.toLocaleString([], { maximumSignificantDigits: size < 1e6 ? 6 : 12 });
  const digits = Math.min(Math.max(1 - Math.floor(Math.log10(noise)), 0), 8);
  return value.toLocaleString([], { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 1.5 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

export function ago(now, then) {
  if (then == null) return "never";
  return now - then < 2 ? "just now" : `${duration(now - then)} ago`;
}

/** A series' figures in words, for the list and for its own view. */
export function describe(series, now) {
  const { interval, noise } = series;
  const perSecond = (1 / interval).toLocaleString([], { maximumSignificantDigits: 2 });
  const quiet = series.state === "online" && interval && now - series.arrival > Math.max(5 * interval, 5);
  return {
    title: series.title,
    value: `${reading(series.value, noise)} ${series.unit}`.trim(),
    colour: quiet ? "waiting" : series.state,
    state: quiet ? "Quiet" : { online: "Live", offline: "Unavailable", unknown: "Retained" }[series.state],
    age: ago(now, series.arrival),
    rate: interval == null ? "–" : interval < 1.5 ? `${perSecond}/s` : `every ${duration(interval)}`,
    noise: noise == null ? "–" : `±${reading(noise, noise)}`,
  };
}

export const linkTo = (name) => `#${new URLSearchParams({ series: name })}`;

export const place = () => new URLSearchParams(location.hash.slice(1));
