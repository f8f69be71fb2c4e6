// One series: its figures, and the points that the page has gathered since it was opened.

import { Refusal, byId, count, counted, describe, get, post, repeat, setText } from "./common.js";
import { draw, isDrawn, onToggle, reset } from "./chart.js";
import { onTrial, tryOut } from "./trial.js";

const MOST_POINTS = 2000; // as many as the daemon will compute on
const OVERLAYS = { median: "3", hanning: "H", tukey: "3RH" };

let open = null; // the series: its name, summary, points, and what was computed for them

export const shown = () => open?.name;

export function show(name) {
  if (name === shown()) return;
  open = { name, points: [], end: 0, computed: {}, outdated: false };
  reset();
  refresh();
}

const refresh = repeat(1, async () => {
  const mine = open;
  if (!mine) return;
  const answer = await get("points", { series: mine.name }).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
  });
  if (mine !== open) return;
  byId("detail").hidden = !answer;
  byId("absent").hidden = Boolean(answer);
  if (!answer) return;
  showFigures(answer.series, answer.now);
  if (!gather(mine, answer)) return;
  draw(mine); // the live points never wait for the curves, whose first run may have to be compiled
  recompute();
});

/** Adds the points that are new, and says whether the chart must change. */
function gather(series, { points, end, series: summary }) {
  const fresh = end - series.end, first = !series.summary;
  const isSame = JSON.stringify(points.at(-1 - fresh)) === JSON.stringify(series.points.at(-1));
  // Otherwise the daemon has started this series again.
  const continues = fresh >= points.length || (fresh >= 0 && isSame);
  Object.assign(series, { end, summary });
  if (continues && !fresh && !first) return false;
  series.points = continues ? [...series.points, ...points.slice(-fresh)].slice(-MOST_POINTS) : points;
  return true;
}

const compute = repeat(1, async () => {
  const mine = open;
  if (!mine?.outdated || document.hidden) return;
  mine.outdated = false;
  const { name, points } = mine, question = { series: name, points }, layers = {};
  if (isDrawn("spline")) {
    const { value, low, high } = await post("spline", question);
    Object.assign(layers, { spline: value, low, high });
  }
  for (const [layer, pipeline] of Object.entries(OVERLAYS)) {
    if (isDrawn(layer)) layers[layer] = (await post("try", { ...question, pipeline })).value;
  }
  layers.trial = await tryOut(question, mine.summary);
  mine.computed = Object.fromEntries(
    Object.entries(layers).map(([layer, values]) => [layer, new Map(points.map((point, i) => [point, values?.[i]]))]));
  if (mine === open) draw(mine);
});

function showFigures(series, now) {
  const { colour, ...words } = describe(series, now);
  const figures = {
    ...words,
    output: series.name,
    nature: `${series.kind}, going by ${series.evidence}`,
    outliers: `${count(series.outliers)} of ${count(series.samples)}`,
    pipeline: series.delay ? `${series.pipeline}, ${counted(series.delay, "sample")} late` : series.pipeline,
  };
  for (const [id, text] of Object.entries(figures)) setText(byId(id), text);
  byId("state").dataset.state = colour;
  document.title = `${words.title} · planish`;
}

function recompute() {
  open.outdated = true;
  compute();
}

onToggle(recompute);
onTrial(recompute);
