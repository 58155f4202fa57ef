// Posts between Enter and the node's answer. They go out one at a time for each room or session, and
// outlast the tab: whichever view of this node is open sends them, and their keys make that happen once.

import { toast } from "./answers.js";
import { post } from "./connection.js";
import { home, sleep } from "./dom.js";
import { refresh } from "./live.js";
import { store, stored, storedNames } from "./storage.js";

/**
 * @typedef {object} Post
 * @property {string} place the id of its room or session
 * @property {string} action
 * @property {string} body
 * @property {import("./draft.js").Draft} draft
 * @property {number} order
 * @property {"sending" | "waiting" | "refused" | "unsure" | "taken"} state it is waiting while the node can't be
 *   reached, and unsure if the node itself got no answer
 * @property {string} [reason]
 * @property {string} [visitor] the id under which the node knew this browser when the person sent it
 */

const retryMs = 1000;
const prefix = `post ${home} `;

/** @type {Map<string, Post>} by the key of its draft */
const posts = new Map();

/**
 * How the open view takes part.
 * @type {{ changed: () => void, answered: (sent: Post, outcome: import("./answers.js").Outcome) => void }}
 */
export const watcher = { changed() {}, answered: (_, outcome) => outcome.error && toast(outcome) };

const visitor = () => document.body.dataset.visitor;

/** @param {Post} each */
const due = ({ state }) => state === "sending" || state === "waiting";

/** @param {string} place */
export const postsTo = (place) => [...posts.values()].filter((each) => each.place === place).sort((a, b) => a.order - b.order);

/** @param {Post} now */
function keep(now) {
  posts.set(now.draft.key, now);
  store(prefix + now.draft.key, now.state === "taken" ? undefined : now);
  watcher.changed();
}

/** @param {Post} old */
export function forget(old) {
  posts.delete(old.draft.key);
  store(prefix + old.draft.key, undefined);
  watcher.changed();
}

/** @param {Omit<Post, "order" | "state">} fresh */
export function enqueue(fresh) {
  keep({ ...fresh, visitor: visitor(), state: "sending", order: Math.max(Date.now(), (postsTo(fresh.place).at(-1)?.order ?? 0) + 1) });
  flush(fresh.place);
}

/** @param {Post} unsure goes out again under its key, so it runs once if it had arrived */
export function resend(unsure) {
  keep({ ...unsure, visitor: visitor(), state: "sending" });
  flush(unsure.place);
}

/** @param {Post} next */
async function send(next) {
  const outcome = await post(next.action, new URLSearchParams(next.body));
  if (outcome.unreached) {
    if (next.state !== "waiting" && posts.has(next.draft.key)) keep({ ...next, state: "waiting" });
    return sleep(retryMs);
  }
  keep({ ...next, state: outcome.unsure ? "unsure" : outcome.error ? "refused" : "taken", reason: outcome.error });
  watcher.answered(next, outcome);
  if (!outcome.error) void refresh().then(() => forget(next)); // it stays in sight until the view has it
}

/** @param {string} place */
function flush(place) {
  void navigator.locks.request(prefix + place, async () => {
    for (let next; (next = postsTo(place).find(due)); ) await send(next);
  });
}

/** @param {string} name of a post that another tab, or an earlier view, has stored or removed */
function adopt(name) {
  const found = /** @type {Post | null} */ (stored(name));
  // Whoever had the browser when it was shut out may have written it, so it waits for a click.
  if (found && due(found) && found.visitor !== visitor()) found.state = "unsure";
  if (found) posts.set(found.draft.key, found);
  else posts.delete(name.slice(prefix.length));
  watcher.changed();
  if (found) flush(found.place);
}

export function startOutbox() {
  storedNames(prefix).forEach(adopt);
  addEventListener("storage", ({ key }) => key?.startsWith(prefix) && adopt(key));
}
