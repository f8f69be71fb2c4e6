// The list of series. The daemon searches and sorts, so only one page of it is ever here.

import { byId, count, counted, describe, element, get, linkTo, place, repeat, setText } from "./common.js";
import { show, shown } from "./detail.js";

const PAGE = 50;
const list = byId("list"), search = byId("search");
let starts = []; // the last name on each earlier page

export const refreshList = repeat(2, async () => {
  if (byId("series-view").hidden) return;
  const query = { search: search.value, after: starts.at(-1) ?? "", limit: PAGE };
  const { series, matches, now } = await get("series", query);
  if (series.length && !shown()) show(series[0].name);

  // Rows are kept, because a new one would lose the keyboard's focus.
  const rows = new Map([...list.children].map((row) => [row.dataset.name, row]));
  const wanted = series.map((one) => fill(rows.get(one.name) ?? newRow(one.name), one, now));
  for (const row of rows.values()) if (!wanted.includes(row)) row.remove();
  for (const [position, row] of wanted.entries()) {
    if (list.children[position] !== row) list.insertBefore(row, list.children[position]);
  }

  const skipped = starts.length * PAGE, last = skipped + series.length;
  const range = matches > PAGE ? `${count(skipped + 1)}–${count(last)} of ${count(matches)}` : "";
  setText(byId("list-note"), matches || !search.value ? range : "Nothing matches. Was it skipped?");
  byId("previous").hidden = !skipped;
  byId("next").hidden = last >= matches;
});

function newRow(name) {
  const parts = ["state", "", "hint"].map((className) => element("span", { className }));
  const row = element("li", {}, element("a", { href: linkTo(name) }, ...parts));
  row.dataset.name = name;
  return row;
}

function fill(row, series, now) {
  const words = describe(series, now), [title, value, facts] = row.firstChild.children;
  const pace = words.state === "Live" && series.interval ? words.rate : `${words.state}, ${words.age}`;
  row.firstChild.ariaCurrent = series.name === shown();
  title.dataset.state = words.colour;
  setText(title, words.title);
  setText(value, words.value);
  const quality = `noise ${words.noise} · ${counted(series.outliers, "outlier")}`;
  setText(facts, `${pace} · ${series.noise == null ? counted(series.samples, "sample") : quality}`);
  return row;
}

function turnTo(pages) {
  starts = pages;
  list.scrollTop = 0;
  refreshList();
}

search.oninput = () => turnTo([]);
byId("previous").onclick = () => turnTo(starts.slice(0, -1));
byId("next").onclick = () => turnTo([...new Set([...starts, list.lastChild.dataset.name])]);

list.parentElement.onkeydown = (event) => {
  const stops = [search, ...list.querySelectorAll("a")], step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter" && event.target === search) stops[1]?.click();
  if (!step) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
};

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  (place().has("notices") ? byId("notice-search") : search).focus();
});
