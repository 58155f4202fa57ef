// Keeps the view current, and says so when it can't.
//
// Around each update the document gets three events: "updating" before it, "patched" for putting back what
// it has disturbed, and "updated".

import { doubt, request, trusted } from "./connection.js";
import { home, one, parse, sleep } from "./dom.js";
import { patch } from "./patch.js";

const retryMs = 1000;
const silenceMs = 15_000; // three of the node's heartbeats
const pollMs = 2000; // for a view of another node
const restMs = 80; // between updates, at least

/** @type {((query: URLSearchParams) => void)[]} */
const askers = [];

/** @param {(query: URLSearchParams) => void} add tells the node what it must know of the open view to render it */
export const onAsking = (add) => void askers.push(add);

/**
 * How a view takes an update in, and how it holds the reader's place through any other change.
 * @type {{ apply: (change: () => void, query: URLSearchParams) => void, hold: (change: () => void) => void }}
 */
export const view = { apply: (change) => change(), hold: (change) => change() };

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
  running = next.catch(reportError).then(() => sleep(rest()));
  return (waiting = next);
}

async function update() {
  const url = new URL(location.href);
  for (const add of askers) add(url.searchParams);
  const html = await request(url, { signal: AbortSignal.timeout(silenceMs) });
  fetching = html !== "";
  showConnection();
  if (!fetching && streaming) setTimeout(refresh, retryMs);
  if (!fetching || html === shown) return;
  const next = parse(html);
  if (document.body.dataset.view === "missing" && next.body.dataset.view !== "missing") location.reload();
  view.apply(() => {
    document.dispatchEvent(new Event("updating"));
    patch(document.documentElement, next.documentElement);
    shown = html;
    document.dispatchEvent(new Event("patched"));
    document.dispatchEvent(new Event("updated"));
  }, url.searchParams);
}

/** @param {string} news "change", "alive" or "lost" */
function hear(news) {
  streaming = news !== "lost";
  if (!streaming) doubt();
  if (news === "change") void refresh();
  else showConnection();
}

/**
 * Resolves when the stream has ended or fallen silent.
 * @param {(news: string) => void} tell
 * @returns {Promise<void>}
 */
function listen(tell) {
  return new Promise((resolve) => {
    const stream = new EventSource("events");
    let watchdog = setTimeout(end, silenceMs);
    let leaving = false;
    function end() {
      clearTimeout(watchdog);
      stream.close();
      doubt();
      setTimeout(resolve, leaving ? retryMs : 0);
    }
    stream.onerror = end;
    stream.onmessage = (event) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, silenceMs);
      tell(String(event.data));
    };
    // Leaving the page ends the stream, which is no loss to report.
    onbeforeunload = () => void (leaving = true);
  });
}

// A browser opens only six connections to a host, so a stream in every tab would starve the
// seventh. The tab that holds the lock listens for all, and another takes over when it closes.
export function follow() {
  const tabs = new BroadcastChannel(home);
  tabs.onmessage = (event) => hear(String(event.data));
  const tell = (/** @type {string} */ news) => {
    tabs.postMessage(news);
    hear(news);
  };
  void navigator.locks.request(home, async () => {
    for (;;) {
      if (await trusted()) await listen(tell);
      tell("lost");
      await sleep(retryMs);
    }
  });
  setInterval(() => {
    if (document.body.hasAttribute("data-polls") && !document.hidden) void refresh();
  }, pollMs);
  return refresh();
}
