// Trying another pipeline on the open series.

import { Refusal, byId, counted, post, setText } from "./common.js";

const spec = byId("spec"), presets = [...byId("presets").children], copy = byId("copy");
let changed, interval = 1;

export const onTrial = (listener) => (changed = listener);

/** The chosen pipeline's value for each point, if there is one. */
export async function tryOut(question, summary) {
  interval = summary.interval ?? 1;
  if (!spec.value.trim()) return report("");
  const slow = setTimeout(report, 700, "Working. A stage's first use compiles it.");
  try {
    const { value, flag, delay, rule } = await post("try", { ...question, pipeline: spec.value });
    const now = outcome(summary.delay, question.points.map((point) => point.flag));
    report(`Trial: ${outcome(delay, flag)}\nNow: ${now}`, rule);
    return value;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    report(error.message, "", true);
  } finally {
    clearTimeout(slow);
  }
}

function outcome(delay, flags) {
  const found = ["outlier", "step"].map((kind) => counted(flags.filter((flag) => flag === kind).length, kind));
  return [delay ? `up to ${counted(delay, "sample")} late` : "no delay", ...found].join(", ");
}

function report(verdict, rule = "", refused = false) {
  setText(byId("verdict"), verdict);
  byId("verdict").classList.toggle("error", refused);
  setText(byId("rule"), rule);
  copy.hidden = !rule;
}

function choose(pipeline) {
  if (spec.value !== pipeline) spec.value = pipeline;
  for (const preset of presets) preset.ariaPressed = preset.value === pipeline;
  changed();
}

spec.oninput = () => choose(spec.value);
for (const preset of presets) preset.onclick = () => choose(preset.value === spec.value ? "" : preset.value);

byId("smoothness").oninput = ({ target }) => {
  const seconds = Math.max(Number((interval * 2 ** target.value).toPrecision(2)), 0.001);
  choose(`["3RH", { stage = "spline", bandwidth = "${seconds}s" }]`);
};

copy.onclick = async () => {
  getSelection().selectAllChildren(byId("rule"));
  // Over plain HTTP from another machine there is no navigator.clipboard.
  await (navigator.clipboard?.writeText(byId("rule").textContent) ?? document.execCommand("copy"));
  setText(copy, "Copied");
  setTimeout(setText, 1500, copy, "Copy");
};
