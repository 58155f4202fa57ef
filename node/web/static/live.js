// Keeps the view current, and says so when it can't.

import { one, parse } from "./dom.js";
import { patch } from "./patch.js";

const retryMs = 1000;
const silenceMs = 15_000; // three of the node's heartbeats
const pollMs = 2000; // for a view of another node
const restMs = 80; // between updates, at least

/** Sent with every request, so that times are shown in the browser's zone. */
export const headers = { "Dshnode-Zone": Intl.DateTimeFormat().resolvedOptions().timeZone };

/**
 * How a view takes part in its updates.
 * @type {{ prepare: (query: URLSearchParams) => void, apply: (change: () => void, query: URLSearchParams) => void }}
 */
export const view = { prepare() {}, apply: (change) => change() };

let streaming = true;
let fetching = true;
let shown = "";
let running = Promise.resolve();
/** @type {Promise<void> | undefined} */
let waiting;

function showConnection() {
  one("#lost").hidden = streaming && fetching;
}

/** Resolves once the view shows the node as it was at some time after this call, or that failed. */
export function refresh() {
  if (waiting) return waiting;
  let began = 0;
  const next = running.then(() => {
    waiting = undefined;
    began = performance.now();
    return update();
  });
  // Resting as long as an update took leaves a busy node, and this tab, time for other work.
  const rest = () => Math.min(Math.max(performance.now() - began, document.hidden ? retryMs : restMs), retryMs);
  running = next.catch(reportError).then(() => new Promise((resume) => setTimeout(resume, rest())));
  return (waiting = next);
}

async function update() {
  const url = new URL(location.href);
  view.prepare(url.searchParams);
  const html = await fetch(url, { headers, signal: AbortSignal.timeout(silenceMs) })
    .then((response) => (response.ok ? response.text() : ""))
    .catch(() => "");
  fetching = html !== "";
  showConnection();
  if (!fetching && streaming) setTimeout(refresh, retryMs);
  if (!fetching || html === shown) return;
  const next = parse(html);
  if (document.body.dataset.view === "missing" && next.body.dataset.view !== "missing") location.reload();
  view.apply(() => {
    patch(document.documentElement, next.documentElement);
    shown = html;
    document.dispatchEvent(new Event("updated"));
  }, url.searchParams);
}

/** @param {string} news "change", "alive" or "lost" */
function hear(news) {
  streaming = news !== "lost";
  if (news === "change") void refresh();
  else showConnection();
}

/** @param {(news: string) => void} tell */
function listen(tell) {
  const stream = new EventSource("events");
  let watchdog = setTimeout(lose, silenceMs);
  function lose() {
    clearTimeout(watchdog);
    stream.close();
    tell("lost");
    setTimeout(listen, retryMs, tell);
  }
  stream.onerror = lose;
  stream.onmessage = (event) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, silenceMs);
    tell(String(event.data));
  };
  // Leaving the page ends the stream, which is no loss to report.
  onbeforeunload = () => {
    stream.onerror = () => setTimeout(lose, retryMs);
  };
}

// A browser opens only six connections to a host, so a stream in every tab would starve the
// seventh. The tab that holds the lock listens for all, and another takes over when it closes.
export function follow() {
  const name = new URL(".", location.href).pathname;
  const tabs = new BroadcastChannel(name);
  tabs.onmessage = (event) => hear(String(event.data));
  void navigator.locks.request(name, () => {
    listen((news) => {
      tabs.postMessage(news);
      hear(news);
    });
    return new Promise(() => {});
  });
  setInterval(() => {
    if (document.body.hasAttribute("data-polls") && !document.hidden) void refresh();
  }, pollMs);
  return refresh();
}
