// A timeline or a transcript. At its end it follows what comes. Anywhere else the node is asked for
// the rows around the one being read, and that row stays where it is.

import { all, onClick } from "./dom.js";
import { onAsking, refresh, view } from "./live.js";
import { Reading } from "./reading.js";

const endPx = 24; // this near the end is at the end
const edgePx = 400; // this near an edge, more is fetched

/** @param {HTMLElement} log */
export function startLog(log) {
  const rows = () => all("[data-seq]", log);
  const hasNewer = () => document.getElementById("newer") !== null;
  const below = () => log.scrollHeight - log.scrollTop - log.clientHeight;
  const seen = log.dataset.seen;
  let target = new URL(location.href).searchParams.get("at"); // a row to bring into sight
  let following = !target;
  let placed = 0; // the last scroll position that was not the person's doing
  let visiting = Boolean(target); // a link has led here, past rows that nobody has read
  const reading = new Reading(log, () => (following ? !hasNewer() : !visiting));

  function inSight() {
    const top = log.getBoundingClientRect().top;
    const list = rows();
    const first = list.findIndex((row) => row.getBoundingClientRect().bottom > top);
    return list.slice(first);
  }

  // Rows must not slide away under a selection or the keyboard's focus.
  function engaged() {
    const selection = getSelection();
    return Boolean(log.querySelector("#rows :focus-visible")) || (selection?.isCollapsed === false && log.contains(selection.anchorNode));
  }

  function settle() {
    if (following && !engaged()) log.scrollTop = log.scrollHeight;
    placed = log.scrollTop;
    log.toggleAttribute("data-away", below() > endPx || hasNewer());
    reading.note();
  }

  function reveal() {
    const row = rows().find((candidate) => candidate.dataset.seq === target);
    if (!row) return false;
    target = null;
    row.scrollIntoView({ block: "center" });
    row.animate({ backgroundColor: ["var(--accent-soft)", "transparent"] }, 2000);
    following = below() <= endPx && !hasNewer();
    return true;
  }

  function toLatest() {
    target = null;
    following = true;
    if (engaged()) getSelection()?.removeAllRanges();
    settle();
    void refresh();
  }

  /** @param {string | undefined} seq */
  function jump(seq) {
    target = seq ?? null;
    following = false;
    if (reveal()) settle();
    else void refresh();
  }

  onAsking((query) => {
    const at = target ?? (following && !engaged() ? undefined : inSight()[0]?.dataset.seq);
    if (at) query.set("at", at);
    else query.delete("at");
    if (seen) query.set("seen", seen);
  });

  /** @param {() => void} change */
  function anchored(change) {
    const anchors = inSight().slice(0, 3);
    // Measure the text, since a heading comes and goes with the row before it.
    const edge = (/** @type {HTMLElement} */ row) => (row.querySelector(".prose, .files") ?? row).getBoundingClientRect().top;
    const before = anchors.map(edge);
    change();
    const kept = anchors.findIndex((row) => row.isConnected);
    const anchor = anchors[kept];
    if (anchor) log.scrollTop += edge(anchor) - (before[kept] ?? 0);
  }

  view.hold = (change) => {
    noteScroll();
    anchored(change);
    settle();
  };

  view.apply = (change, query) => {
    noteScroll();
    const at = query.get("at");
    // The person may have moved on since this window was asked for, to rows that it lacks.
    if (!target && !at && (!following || engaged()) && inSight().length > 0) {
      void refresh();
      return;
    }
    anchored(change);
    if (target && at === target && !reveal()) target = null;
    if (following && hasNewer() && !engaged()) void refresh();
    settle();
  };

  function noteScroll() {
    if (log.scrollTop === placed) return;
    following = below() <= endPx && !hasNewer();
    visiting = false;
    placed = log.scrollTop;
    if ((log.scrollTop < edgePx && document.getElementById("older")) || (below() < edgePx && hasNewer())) void refresh();
  }

  log.addEventListener("scroll", () => {
    if (log.scrollTop === placed) return;
    noteScroll();
    if (!following || below() < 1) settle();
  });
  const resizes = new ResizeObserver(() => {
    noteScroll();
    settle();
  });
  resizes.observe(log);
  document.addEventListener("visibilitychange", settle);
  document.addEventListener("sent", toLatest);
  onClick("#latest", () => {
    log.focus();
    toLatest();
  });
  onClick("[data-more]", (button) => {
    target = rows().at(button.id === "older" ? 0 : -1)?.dataset.seq ?? null;
    following = false;
    return refresh();
  });
  onClick("[data-jump]", (link, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    jump(link.dataset.jump);
  });
  onClick("#mention", () => {
    log.focus();
    jump(reading.mention?.toString());
  });

  if (target) reveal();
  else log.scrollTop = log.scrollHeight;
  const unread = document.getElementById("first-new");
  if (following && unread && (hasNewer() || unread.getBoundingClientRect().top < log.getBoundingClientRect().top)) {
    unread.scrollIntoView();
    following = false;
  }
  settle();
}
