// The three ways to attach files: the button, pasting and dropping.

import { all, one, onClick } from "./dom.js";
import { trayOf } from "./tray.js";

/** The form that takes files now: that of the open dialog, or else the composer. */
function taker() {
  const form = (document.querySelector("dialog[open]") ?? one("main")).querySelector("form:has(.tray):not(dialog:not([open]) *)");
  return form instanceof HTMLFormElement && form.checkVisibility() ? form : undefined;
}

/** @param {DragEvent} event */
function drag(event) {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault(); // or else the browser leaves the page for the file
  const form = taker();
  for (const old of all(".dropping")) old.classList.remove("dropping");
  if (!form) event.dataTransfer.dropEffect = "none";
  else if (event.type === "dragover") form.classList.add("dropping");
  else if (event.type === "drop") trayOf(form).add([...event.dataTransfer.files]);
}

export function startAttaching() {
  onClick("[data-attach]", (button) => one("[type=file]", button.closest("form") ?? button).click());
  document.addEventListener("change", ({ target }) => {
    if (!(target instanceof HTMLInputElement && target.form && target.files?.length)) return;
    trayOf(target.form).add([...target.files]);
    target.value = ""; // so that the same file can be chosen again
    one("textarea", target.form).focus();
  });
  document.addEventListener("paste", (event) => {
    const [form, data] = [taker(), event.clipboardData];
    // An office program adds a picture of the text that was copied.
    if (!form || !data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    trayOf(form).add([...data.files]);
  });
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) document.addEventListener(type, drag);
  // A draft keeps what has been uploaded, but an upload ends with its view.
  addEventListener("beforeunload", (event) => document.querySelector(".tray [data-state=moving]") && event.preventDefault());
}
