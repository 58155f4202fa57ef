// Fetches the preview of each file that comes near the screen, and follows files that are on their way.

import { request } from "./connection.js";
import { all, home, one, onClick, parse } from "./dom.js";
import { refresh, view } from "./live.js";

const retryMs = 3000;
const progressMs = 1000;

/**
 * @param {HTMLImageElement} image has come from a parsed document, in which nothing loads
 * @returns {Promise<boolean>} whether it can be shown
 */
function load(image) {
  return new Promise((resolve) => {
    image.onload = () => resolve(true);
    image.onerror = () => resolve(false);
    image.setAttribute("src", image.getAttribute("src") ?? "");
  });
}

export function startPreviews() {
  /** @type {WeakSet<HTMLElement>} */
  const known = new WeakSet();
  const sight = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (!isIntersecting || !(target instanceof HTMLElement)) continue;
        sight.unobserve(target);
        // One at a time for each room, since a browser opens only six connections to a host.
        const room = new URL(location.href).searchParams.get("id");
        void navigator.locks.request(`preview ${home} ${room}`, () => fill(target));
      }
    },
    { root: document.getElementById("log"), rootMargin: "400px" },
  );

  /** @param {HTMLElement} place */
  async function fill(place) {
    if (!place.isConnected) return;
    const shown = parse(await request(place.dataset.preview ?? "")).querySelector("div");
    if (!shown || "again" in shown.dataset) setTimeout(() => place.isConnected && sight.observe(place), retryMs);
    // Where no place was kept, only something to look at is worth making one.
    if (!shown || (!place.hasChildNodes() && !shown.querySelector("img, pre"))) return;
    // An image is loaded before it takes its place, so that the place changes its height once, while the view is held.
    const image = document.adoptNode(shown).querySelector("img");
    if (image && !(await load(image))) {
      image.hidden = true;
      one(".hint", shown).hidden = false;
    }
    view.hold(() => place.replaceChildren(...(shown.hasChildNodes() ? [shown] : [])));
  }

  function watch() {
    for (const place of all("[data-preview]")) {
      if (!known.has(place)) sight.observe(place);
      known.add(place);
    }
  }
  watch();
  document.addEventListener("updated", watch);
  onClick("[data-show-file]", (button) =>
    view.hold(() => {
      button.hidden = true;
      one("[data-preview]", button.closest("li") ?? button).hidden = false;
    }),
  );
  // Bytes that move make no event.
  setInterval(() => !document.hidden && document.querySelector("[data-moving], a.file[aria-busy]") && refresh(), progressMs);
}
