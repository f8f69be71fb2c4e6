// The frame: which view shows, the theme, and how the daemon is doing.

import { byId, count, counted, get, place, repeat, setText } from "./common.js";
import { restyle } from "./chart.js";
import { show } from "./detail.js";
import { refreshList } from "./list.js";
import "./notices.js";

function route() {
  const notices = place().has("notices"), chosen = place().get("series");
  byId("series-view").hidden = notices;
  byId("notices-view").hidden = !notices;
  byId("to-series").ariaCurrent = !notices;
  byId("to-notices").ariaCurrent = notices;
  document.body.classList.toggle("chosen", chosen !== null);
  if (chosen !== null) show(chosen);
  refreshList();
}

function showConnection(state, text, banner) {
  byId("connection").dataset.state = state;
  setText(byId("connection"), text);
  setText(byId("banner"), banner);
  byId("banner").hidden = !banner;
}

repeat(2, async () => {
  const status = await get("status").catch(() => null);
  document.body.classList.toggle("stale", !status);
  if (!status) return showConnection("offline", "Disconnected", "planish is not answering. Trying again…");
  const { partitions } = status, lag = partitions.reduce((sum, partition) => sum + partition.lag, 0);
  const share = partitions.length ? ` · ${counted(partitions.length, "partition")}, ${count(lag)} waiting` : "";
  byId("connection").title = partitions.map(({ number, lag }) => `Partition ${number}: ${count(lag)} waiting`).join("\n");
  if (status.ready) showConnection("online", `Connected to ${status.broker}${share}`, "");
  else showConnection("waiting", "Not ready", `Not ready: ${status.why_not_ready}`);

  const total = Object.values(status.series).reduce((sum, part) => sum + part);
  setText(byId("series-count"), count(total));
  for (const node of document.querySelectorAll(".subscriptions")) setText(node, status.subscriptions.join(", "));
  byId("nothing").hidden = total > 0 || place().has("series");
});

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.theme ?? (prefersDark.matches ? "dark" : "light");
  restyle();
}

byId("theme").onclick = () => {
  const dark = document.documentElement.dataset.theme !== "dark";
  if (dark === prefersDark.matches) delete localStorage.theme;
  else localStorage.theme = dark ? "dark" : "light";
  applyTheme();
};

prefersDark.onchange = applyTheme;
addEventListener("hashchange", route);
applyTheme();
route();
