// What was skipped or refused lately, and why.

import { ago, byId, count, counted, element, get, repeat, setText } from "./common.js";

const search = byId("notice-search"), list = byId("notices");

const refresh = repeat(5, async () => {
  const { notices, now } = await get("notices");
  setText(byId("notice-count"), count(notices.length));
  const beingCopied = !getSelection().isCollapsed && list.contains(getSelection().anchorNode);
  if (byId("notices-view").hidden || beingCopied) return;

  const words = search.value.toLowerCase().split(/\s+/);
  const found = notices.filter(({ topic, field, reason, why }) =>
    words.every((word) => `${topic}/${field} ${reason} ${why}`.toLowerCase().includes(word)));
  const none = notices.length ? "Nothing matches." : "Nothing has been skipped or refused.";
  list.replaceChildren(...(found.length ? found.map((notice) => row(notice, now)) : [element("li", {}, none)]));
});

function row(notice, now) {
  const skipped = notice.reason === "skipped";
  const where = [notice.topic, notice.field].filter(Boolean).join(" › ");
  const title = element("span", { className: "state" }, where || "planish");
  title.dataset.state = skipped ? "waiting" : "offline";
  const times = notice.count > 1 ? `${counted(notice.count, "time")} · ` : "";
  const verdict = skipped ? "Left alone" : `Refused (${notice.reason})`;
  const when = element("span", { className: "hint" }, times + ago(now, notice.last));
  return element("li", {}, title, when, element("p", {}, `${verdict}: ${notice.why}`));
}

search.oninput = refresh;
addEventListener("hashchange", refresh);
