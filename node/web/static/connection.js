// Every request of the page's goes through here. Once the node has been lost, whoever answers on its port
// is sent nothing until it has proved to be the node.

import { keepKey, renew } from "../door/key.js";
import { toast } from "./answers.js";
import { home, onClick } from "./dom.js";

let doubted = false;
/** @type {Promise<void> | undefined} */
let proving;

export function doubt() {
  doubted = true;
}

/** Resolves to whether the node may be sent a request. */
export async function trusted() {
  if (!doubted) return true;
  proving ??= renew().then((standing) => {
    doubted = standing !== "in";
    if (standing === "out") location.reload(); // which takes what it showed off the screen
    else proving = undefined;
  });
  await proving;
  return !doubted;
}

/**
 * @param {string | URL} url
 * @param {RequestInit} [options]
 * @returns {Promise<string>} the answer, or nothing if the node gave none
 */
export async function request(url, options) {
  if (!(await trusted())) return "";
  try {
    const response = await fetch(url, { ...options, headers: { "Dshnode-Live": "1" } });
    if (response.status === 403 || response.status === 502) doubt(); // 502 is from a proxy that has lost the node
    return response.ok ? await response.text() : "";
  } catch {
    doubt();
    return "";
  }
}

/**
 * @param {string} action
 * @param {URLSearchParams} body
 * @returns {Promise<import("./answers.js").Outcome & { unreached?: boolean }>}
 */
export async function post(action, body) {
  const text = await request(action, { method: "POST", body });
  return text ? JSON.parse(text) : { error: document.body.dataset.unreached, unreached: true };
}

/**
 * Is request for a file, whose progress fetch can't tell. The browser streams it from the disk.
 * @param {string} url
 * @param {File} file
 * @param {(part: number) => void} moved
 * @param {AbortSignal} signal
 * @returns {Promise<string>}
 */
export async function transmit(url, file, moved, signal) {
  if (!(await trusted()) || signal.aborted) return "";
  return new Promise((resolve) => {
    const sending = new XMLHttpRequest();
    sending.upload.onprogress = ({ loaded, total }) => moved(loaded / (total || 1));
    sending.onloadend = () => {
      if (sending.status !== 200 && !signal.aborted) doubt();
      resolve(sending.status === 200 ? sending.responseText : "");
    };
    signal.addEventListener("abort", () => sending.abort());
    sending.open("POST", url);
    sending.send(file);
  });
}

/**
 * Holds back what the browser would request by itself.
 * @param {Event} event
 * @param {() => void} again
 */
async function hold(event, again) {
  if (!doubted || event.defaultPrevented) return;
  event.preventDefault();
  if (await trusted()) again();
  else toast({ error: document.body.dataset.adrift });
}

/** Call it last, so that it sees which clicks the other parts have taken. */
export function startConnection() {
  // For the first paint of the next view.
  const secure = location.protocol === "https:" ? "; secure" : "";
  document.cookie = `dshnode-zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=${home}; max-age=31536000; samesite=lax${secure}`;
  void keepKey();
  onClick("a[href]", (link, event) => link instanceof HTMLAnchorElement && link.origin === location.origin && hold(event, () => link.click()));
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form instanceof HTMLFormElement && form.method === "get") void hold(event, () => form.requestSubmit());
  });
}
