// Shows what came of an action beside what caused it, and for no longer than it is true.

import { all, one } from "./dom.js";

/**
 * @typedef {object} Outcome
 * @property {string} [error]
 * @property {boolean} [unsure] despite the error, it may have been done
 * @property {string} [notice]
 * @property {string} [while] a selector, which finds something for as long as the notice is true
 * @property {string} [go]
 * @property {string} [ask] the id of a dialog, whose buttons send the form again with an answer
 * @property {Record<string, string>} [fill]
 * @property {import("./tray.js").Upload[]} [uploads]
 */

const toastMs = 6000;
let toastTimer = 0;

/**
 * @param {HTMLElement} place
 * @param {Outcome} outcome
 */
function show(place, outcome) {
  place.textContent = outcome.error ?? outcome.notice ?? "";
  place.classList.toggle("bad", Boolean(outcome.error));
  if (outcome.while) place.dataset.while = outcome.while;
  else delete place.dataset.while;
  dropStale();
}

function dropStale() {
  for (const place of all("[data-while]")) if (!document.querySelector(place.dataset.while ?? "")) show(place, {});
}

/** @param {Outcome} outcome */
export function toast(outcome) {
  const place = one("#toast");
  show(place, outcome);
  place.hidePopover();
  if (!place.textContent) return;
  place.showPopover(); // above any dialog
  clearTimeout(toastTimer);
  toastTimer = setTimeout(toast, outcome.error ? 2 * toastMs : toastMs, {});
}

/**
 * Shows an outcome in its form, its row or its dialog or, if those have no place for it, in passing.
 * @param {HTMLElement} source
 * @param {Outcome} outcome
 */
export function answer(source, outcome) {
  const place = [source, source.closest("li"), source.closest("dialog")].flatMap((around) => (around ? all("[data-answer]", around) : []))[0];
  if (!place?.checkVisibility()) return toast(outcome);
  show(place, outcome);
  if (place.textContent) place.scrollIntoView({ block: "nearest" });
}

document.addEventListener("updated", dropStale);
