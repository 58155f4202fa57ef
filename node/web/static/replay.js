// The scrubber. It only chooses which event the node renders the room at.

import { one, onClick } from "./dom.js";
import { refresh } from "./live.js";

/** @param {HTMLInputElement} scrubber */
export function startReplay(scrubber) {
  const log = one("#log");
  let shown = "";

  function scrub() {
    const url = new URL(location.href);
    url.searchParams.set("at", scrubber.value);
    history.replaceState(null, "", url);
    void refresh();
  }

  function toEnd() {
    if (shown !== log.dataset.event) log.scrollTop = log.scrollHeight;
    shown = log.dataset.event ?? "";
  }

  scrubber.addEventListener("input", scrub);
  onClick("[data-scrub]", (button) => {
    scrubber.stepUp(Number(button.dataset.scrub));
    scrub();
  });
  document.addEventListener("updated", toEnd);
  toEnd();
}
