// Submits forms without leaving the page, and works the buttons that copy and download.

import { answer, toast } from "./answers.js";
import { post } from "./connection.js";
import { confirmed, open } from "./dialogs.js";
import { all, home, one, onClick } from "./dom.js";
import { refresh } from "./live.js";
import { trayOf, withUploads } from "./tray.js";
import { rescue, typedIn } from "./typing.js";

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter]
 */
export function fields(form, submitter) {
  return new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
}

/**
 * Returns a function that resets the form, but for what has been typed or chosen since this call.
 * @param {HTMLFormElement} form
 */
function resetter(form) {
  const inputs = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ (all("textarea, select, input:not([type])", form));
  const values = () => inputs.map((input) => input.value);
  const sent = values();
  return () => {
    const later = values().flatMap((value, i) => (value === sent[i] ? [] : [{ input: inputs[i], value }]));
    form.reset();
    for (const { input, value } of later) input.value = value;
    return later.length > 0;
  };
}

/**
 * Resolves to whether a form is still to be sent once its files are uploaded. Changing or closing it calls that off.
 * @param {HTMLFormElement} form
 * @param {import("./tray.js").Tray} tray
 */
export async function whenUploaded(form, tray) {
  if (form.ariaBusy) return false;
  form.ariaBusy = "true";
  const over = new AbortController();
  /** @type {Promise<boolean>} */
  const calledOff = new Promise((resolve) => {
    const callOff = () => {
      answer(form, {});
      resolve(false);
    };
    form.addEventListener("input", callOff, { signal: over.signal });
    form.closest("dialog")?.addEventListener("close", () => form.checkVisibility() || callOff(), { signal: over.signal });
  });
  const wanted = await Promise.race([tray.settle(), calledOff]);
  over.abort();
  form.ariaBusy = null;
  return wanted;
}

/** @param {import("./answers.js").Outcome} outcome */
function fill(outcome) {
  for (const [id, text] of Object.entries(outcome.fill ?? {})) {
    const place = document.getElementById(id);
    place?.replaceChildren(text);
    place?.scrollIntoView({ block: "nearest" });
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function submit(form, submitter) {
  const tray = form.querySelector(".tray") && trayOf(form);
  if (tray?.unfinished && !(await whenUploaded(form, tray))) return;
  const uploads = tray?.uploads ?? [];
  const [body, reset] = [withUploads(fields(form, submitter), uploads), resetter(form)];
  const question = all("option:checked", form)[0]?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy || (question && !(await confirmed(question)))) return;
  form.ariaBusy = "true";
  answer(form, {});
  const outcome = await post(form.action, body);
  if (outcome.ask) {
    form.ariaBusy = null;
    fill(outcome);
    if (form.checkVisibility()) open(outcome.ask);
    return;
  }
  if (!outcome.error) tray?.show(tray.uploads.filter((each) => !uploads.includes(each)));
  if (!outcome.error && !form.hasAttribute("data-stay-open")) form.closest("dialog")?.close();
  if (outcome.go) return location.assign(outcome.go);
  await refresh();
  answer(form, outcome);
  fill(outcome);
  form.ariaBusy = null;
  if (outcome.error) rescue(typedIn(form));
  if (form.hasAttribute("data-keep")) return; // its fields say what the next press is about
  // A form that is sent on each change must never show a choice that is not in force.
  const instant = form.hasAttribute("data-instant");
  if ((instant || !outcome.error) && reset() && instant && form.isConnected) form.requestSubmit();
}

/**
 * @param {HTMLElement} link
 * @param {MouseEvent} event
 */
async function download(link, event) {
  if (!(link instanceof HTMLAnchorElement)) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const action = link.dataset.try ?? "do/try-export";
  // One at a time in all tabs, since a file may take long to reach a link, and a browser opens only six connections to a host.
  const outcome = await navigator.locks.request(home + action, () => post(action, new URLSearchParams(link.search)));
  link.ariaBusy = null;
  answer(link, outcome);
  if (!outcome.error) Object.assign(document.createElement("a"), { href: link.href, download: "" }).click();
}

/** @param {HTMLElement} button */
async function copy(button) {
  const source = one("[data-source]", button.closest("[data-copyable]") ?? button);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    toast({ notice: document.body.dataset.copied });
  } catch {
    getSelection()?.selectAllChildren(source); // the browser refused, so leave it to the person's own keys
  }
}

export function startForms() {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || !(form instanceof HTMLFormElement) || form.method !== "post") return;
    event.preventDefault();
    void submit(form, event.submitter);
  });
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && target.form?.hasAttribute("data-instant")) target.form.requestSubmit();
  });
  onClick("a[download]", download);
  onClick("[data-copy]", copy);
  onClick("[data-show-typed]", (button) => (button.ariaPressed = String(button.ariaPressed !== "true")));
}
