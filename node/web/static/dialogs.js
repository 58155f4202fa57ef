// Opens and closes the dialogs, and keeps an update from taking one away while it has typed text or files.

import { all, one, onClick } from "./dom.js";
import { typedIn } from "./typing.js";

/** @param {string} id */
export function open(id) {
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
export function confirmed(question) {
  one("#confirm-question").textContent = question;
  const dialog = open("confirm");
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/**
 * Shows again a dialog that an update has moved or removed, since either ends its being modal.
 * @param {HTMLDialogElement} dialog
 */
function reopen(dialog) {
  if (!dialog.isConnected) {
    if (typedIn(dialog).length === 0 && !dialog.querySelector(".tray li")) return;
    dialog.removeAttribute("id");
    dialog.toggleAttribute("data-retained", true);
    dialog.addEventListener("close", () => dialog.open || dialog.remove());
    document.body.append(dialog);
  }
  dialog.close();
  dialog.showModal();
}

export function startDialogs() {
  onClick("[data-open]", (button) => open(button.dataset.open ?? ""));
  onClick("[data-close]", (button) => button.closest("dialog")?.close());
  // A dialog's content covers it, so only its backdrop is the dialog itself.
  document.addEventListener("mousedown", ({ target, detail }) => {
    const opening = detail > 1; // the rest of a double click
    if (target instanceof HTMLDialogElement && !opening) target.close();
  });
  document.addEventListener("updating", () => {
    const opened = [...document.querySelectorAll("dialog")].filter((dialog) => dialog.open);
    const focus = document.activeElement;
    const restore = () => {
      const disturbed = opened.filter((dialog) => !dialog.matches(":modal"));
      disturbed.forEach(reopen);
      if (disturbed.length > 0 && focus instanceof HTMLElement) focus.focus();
    };
    document.addEventListener("patched", restore, { once: true });
  });
}
