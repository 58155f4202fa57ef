// Shows a view's posts from the outbox, below its rows.

import { all, element, one } from "./dom.js";
import { onAsking } from "./live.js";
import { postsTo, watcher } from "./outbox.js";
import { inert } from "./tray.js";

/** @param {string} place */
export function startSending(place) {
  function show() {
    const list = document.getElementById("sending");
    if (!list) return;
    const arrived = one("#log").dataset.arrived?.split(" ") ?? [];
    const posts = postsTo(place).filter(({ draft, state }) => state === "refused" || !arrived.includes(draft.key));
    const rows = new Map(all("article", list).map((row) => [row.dataset.sending, row]));
    for (const [key, row] of rows) if (!posts.some(({ draft }) => draft.key === key)) row.remove();
    for (const { draft, state, reason } of posts) {
      const row = rows.get(draft.key) ?? list.appendChild(/** @type {HTMLElement} */ (one("#sending-pattern article").cloneNode(true)));
      const look = state === "taken" ? "sending" : state;
      if (row.dataset.state === look) continue;
      Object.assign(row.dataset, { sending: draft.key, state: look });
      one(".prose", row).textContent = draft.text;
      one(".files", row).replaceChildren(...(draft.files ?? []).map(({ name }) => element("li", inert(name), "file")));
      one("[data-reason]", row).textContent = reason ?? "";
      for (const note of all("[data-if]", row)) note.hidden = note.dataset.if !== look;
    }
  }
  watcher.changed = show;
  document.addEventListener("patched", show);
  onAsking((query) => postsTo(place).forEach(({ draft }) => query.append("sending", draft.key)));
  show();
}
