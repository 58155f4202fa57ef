// A draft: its text, the stretches of it that are mentions, and the key that makes it post once.

import { store, stored } from "./storage.js";

/**
 * @typedef {object} Mention
 * @property {string} id
 * @property {number} start
 * @property {number} end
 *
 * @typedef {object} Draft
 * @property {string} text
 * @property {Mention[]} mentions in the order of the text
 * @property {import("./tray.js").Upload[]} [files]
 * @property {string} key
 * @property {boolean} [task] it offers a task to the member that it mentions
 * @property {boolean} [now] it interrupts those that it wakes
 * @property {string[]} [replaces] the refused posts that it was made from
 * @property {{ id: string }} [reply] never with its text, which may be withdrawn
 */

/** @returns {Draft} */
export function blank() {
  return { text: "", mentions: [], key: crypto.randomUUID() };
}

/** @param {Draft} draft */
export const hasContent = (draft) => Boolean(draft.text || draft.files?.length);

/**
 * @param {string} place
 * @returns {Draft}
 */
export function load(place) {
  const draft = { ...blank(), ...stored(`draft ${place}`) };
  return { ...draft, reply: draft.reply && { id: draft.reply.id } };
}

/**
 * @param {string} place
 * @param {Draft} draft
 */
export function save(place, draft) {
  store(`draft ${place}`, hasContent(draft) || draft.reply || draft.task || draft.now ? draft : undefined);
}

/**
 * A key belongs to one content, so a change takes a new one.
 * @param {Draft} draft
 * @param {Partial<Draft>} change
 * @returns {Draft}
 */
export function changed(draft, change) {
  const next = { ...draft, ...change, key: crypto.randomUUID() };
  return hasContent(next) ? next : { ...next, replaces: undefined };
}

/**
 * Replaces a stretch of the text. A mention that the stretch touches is a mention no more.
 * @param {Draft} draft
 * @param {number} start
 * @param {number} end
 * @param {string} text
 */
export function splice(draft, start, end, text) {
  const shift = text.length - (end - start);
  return changed(draft, {
    text: draft.text.slice(0, start) + text + draft.text.slice(end),
    mentions: draft.mentions
      .filter((m) => m.end <= start || m.start >= end)
      .map((m) => (m.end <= start ? m : { id: m.id, start: m.start + shift, end: m.end + shift })),
  });
}

/**
 * Adds a refused post to the draft, unless the draft has it already. Each mention gets the stretch
 * of the text that names it, and one that the text doesn't name is put in front.
 * @param {Draft} draft
 * @param {string} text
 * @param {{ id: string, alias: string }[]} addressed
 * @param {Draft["reply"]} reply
 */
export function restored(draft, text, addressed, reply) {
  /** @type {Mention[]} */
  const named = [];
  /** @type {Mention[]} */
  const added = [];
  let front = "";
  // The longest first, since one alias may begin another.
  for (const { id, alias } of addressed.toSorted((a, b) => b.alias.length - a.alias.length)) {
    const name = `@${alias}`;
    const taken = (/** @type {number} */ at) => /\w/.test(text[at + name.length] ?? "") || named.some((m) => m.start < at + name.length && at < m.end);
    let start = text.indexOf(name);
    while (start >= 0 && taken(start)) start = text.indexOf(name, start + 1);
    if (start >= 0) {
      named.push({ id, start, end: start + name.length });
    } else {
      added.push({ id, start: front.length, end: front.length + name.length });
      front += `${name} `;
    }
  }
  const whole = front + text;
  if (!whole) return changed(draft, { reply: reply ?? draft.reply });
  const present = `\n${draft.text}\n`.indexOf(`\n${whole}\n`);
  const before = present >= 0 ? draft.text.slice(0, present) : draft.text && `${draft.text}\n`;
  const next = present >= 0 ? splice(draft, present, present + whole.length, whole) : changed(draft, { text: before + whole });
  const moved = (/** @type {Mention[]} */ list, /** @type {number} */ by) => list.map((m) => ({ id: m.id, start: m.start + by, end: m.end + by }));
  const mentions = [...next.mentions, ...moved(added, before.length), ...moved(named, before.length + front.length)];
  return { ...next, mentions: mentions.sort((a, b) => a.start - b.start), reply: reply ?? draft.reply };
}

/**
 * Works out the edit that led to text. Where equal stretches leave a doubt, the carets settle it.
 * @param {Draft} draft
 * @param {string} text
 * @param {number} from where the selection began before the edit
 * @param {number} caret where it is after
 */
export function edited(draft, text, from, caret) {
  const old = draft.text;
  let tail = 0;
  while (tail < Math.min(old.length, text.length - caret) && old[old.length - 1 - tail] === text[text.length - 1 - tail]) tail++;
  let head = 0;
  while (head < Math.min(from, old.length - tail, text.length - tail) && old[head] === text[head]) head++;
  return splice(draft, head, old.length - tail, text.slice(head, text.length - tail));
}
