// Tells the node how far a room has been read. That is never past a mention that has not been in sight.

import { post } from "./connection.js";
import { all } from "./dom.js";

const dwellMs = 150;
const glimpsePx = 24; // less of a row than this is not in sight

export class Reading {
  /** @type {Set<number>} */
  #seen = new Set();
  #marked = 0;
  #due = false;
  #log;
  #counts;

  /**
   * @param {HTMLElement} log
   * @param {() => boolean} counts whether what is in sight now is being read, and not just passed
   */
  constructor(log, counts) {
    this.#log = log;
    this.#counts = counts;
  }

  /** The seq of the oldest unread mention that has not been in sight. */
  get mention() {
    return (this.#log.dataset.calls ?? "").split(" ").map(Number).find((seq) => seq && !this.#seen.has(seq));
  }

  /** Call it whenever other rows may be in sight. */
  note() {
    if (this.#due || !this.#log.dataset.room) return;
    this.#due = true;
    setTimeout(() => {
      this.#due = false;
      if (this.#log.isConnected && !document.hidden) void this.#look();
    }, dwellMs);
  }

  async #look() {
    const { top, bottom } = this.#log.getBoundingClientRect();
    const rows = all("[data-seq]", this.#log);
    const inSight = rows.filter((row) => row.getBoundingClientRect().bottom > top + glimpsePx && row.getBoundingClientRect().top < bottom - glimpsePx);
    const seqs = inSight.map((row) => Number(row.dataset.seq));
    for (const seq of seqs) this.#seen.add(seq);
    document.getElementById("mention")?.toggleAttribute("hidden", !this.mention);
    // The last steps of a task have no row of their own.
    const pastAll = (rows.at(-1)?.getBoundingClientRect().top ?? 0) < bottom - glimpsePx;
    const { room = "", last, read } = this.#log.dataset;
    const upTo = Math.min(pastAll ? Infinity : (seqs.at(-1) ?? 0), Number(last), (this.mention ?? Infinity) - 1);
    if (!this.#counts() || upTo <= Math.max(this.#marked, Number(read))) return;
    this.#marked = upTo;
    if ((await post("do/read", new URLSearchParams({ room, seq: String(upTo) }))).error) this.#marked = 0;
  }
}
