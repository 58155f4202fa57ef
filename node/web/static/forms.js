// Submits forms without leaving the page, and works the dialogs and copy buttons.

import { all, one, onClick, parse } from "./dom.js";
import { headers, refresh } from "./live.js";
import { patch } from "./patch.js";

/**
 * @typedef {object} Outcome
 * @property {string} [error]
 * @property {string} [notice]
 * @property {string} [go]
 * @property {Record<string, string>} [fill]
 * @property {string} [card]
 */

const toastMs = 6000;
let toastTimer = 0;

/**
 * @param {string} action
 * @param {URLSearchParams} body
 * @returns {Promise<Outcome>}
 */
export async function post(action, body) {
  const unreached = { error: document.body.dataset.unreached };
  try {
    const response = await fetch(action, { method: "POST", headers, body });
    return response.ok ? await response.json() : unreached;
  } catch {
    return unreached;
  }
}

/**
 * Shows an outcome in its form or its dialog or, if those have no place for it, in passing.
 * @param {HTMLElement} source
 * @param {Outcome} outcome
 */
export function answer(source, { error, notice }) {
  const toast = one("#toast");
  const place = all("[data-answer]", source)[0] ?? all("[data-answer]", source.closest("dialog") ?? source)[0] ?? toast;
  place.textContent = error ?? notice ?? "";
  place.classList.toggle("bad", Boolean(error));
  if (place !== toast) {
    place.scrollIntoView({ block: "nearest" });
    return;
  }
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), error ? 2 * toastMs : toastMs);
}

/** @param {string} id */
function open(id) {
  const dialog = /** @type {HTMLDialogElement} */ (document.getElementById(id));
  for (const old of all("[data-answer]", dialog)) old.replaceChildren();
  dialog.returnValue = "";
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} question
 * @returns {Promise<boolean>}
 */
function confirmed(question) {
  one("#confirm-question").textContent = question;
  const dialog = open("confirm");
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter]
 */
export function fields(form, submitter) {
  return new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function submit(form, submitter) {
  const body = fields(form, submitter);
  if (form.ariaBusy || (form.dataset.confirm && !(await confirmed(form.dataset.confirm)))) return;
  form.ariaBusy = "true";
  const card = form.closest("[data-retains] > *");
  card?.setAttribute("data-retained", "");
  const outcome = await post(form.action, body);
  if (outcome.go) {
    form.closest("dialog")?.close();
    location.assign(outcome.go);
    return;
  }
  answer(form, outcome);
  if (outcome.error) {
    card?.removeAttribute("data-retained");
  } else if (card instanceof HTMLElement && outcome.card) {
    patch(card, one("article", parse(outcome.card)));
    card.setAttribute("data-retained", "");
    card.focus();
  } else if (outcome.fill) {
    for (const [name, value] of Object.entries(outcome.fill)) one(`output[name=${name}]`, form).textContent = value;
    one("output", form).scrollIntoView({ block: "nearest" });
  } else if (!form.hasAttribute("data-stay-open")) {
    form.closest("dialog")?.close();
  }
  await refresh();
  if (!outcome.error && !outcome.fill) form.reset();
  form.ariaBusy = null;
}

export function startForms() {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || !(form instanceof HTMLFormElement) || form.method !== "post") return;
    event.preventDefault();
    void submit(form, event.submitter);
  });
  // A card that was decided here stays where it was, and so needs no place among the recent ones.
  document.addEventListener("updated", () => {
    const kept = all("[data-retained]").map((card) => card.id);
    for (const card of all("#recent > *")) if (kept.includes(card.id)) card.remove();
  });
  onClick("[data-open]", (button) => open(button.dataset.open ?? ""));
  onClick("[data-close]", (button) => button.closest("dialog")?.close());
  // A dialog's content covers it, so only its backdrop is the dialog itself.
  document.addEventListener("mousedown", ({ target }) => {
    if (target instanceof HTMLDialogElement) target.close();
  });
  onClick("[data-copy]", async (button) => {
    const source = one("[data-source]", button.closest("[data-copyable]") ?? button);
    try {
      await navigator.clipboard.writeText(source.textContent ?? "");
      answer(button, { notice: document.body.dataset.copied });
    } catch {
      getSelection()?.selectAllChildren(source); // the browser refused, so leave it to the person's own keys
    }
  });
}
