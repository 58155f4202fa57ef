// The files of a form that has yet to be sent. Each is uploaded as soon as it is attached.

import { answer } from "./answers.js";
import { post, transmit } from "./connection.js";
import { home, one } from "./dom.js";

/**
 * @typedef {{ name: string, size: number, sha256: string, upload: string }} Upload
 * @typedef {{ name: string, file: File, row: HTMLElement, stop: AbortController }} Pending
 */

/**
 * @param {URLSearchParams} body
 * @param {Upload[]} uploads
 */
export function withUploads(body, uploads) {
  for (const upload of uploads) body.append("upload", JSON.stringify(upload));
  return body;
}

/** @param {Upload[]} uploads that will never be sent */
export function discard(uploads) {
  if (uploads.length > 0) void post("do/discard-uploads", withUploads(new URLSearchParams(), uploads));
}

/**
 * Spells out the characters that could hide or reorder a part of a name.
 * @param {string} name
 */
export const inert = (name) => name.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {number} size */
function byteSize(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), 4);
  const count = size / 1024 ** power;
  return `${count.toFixed(power > 0 && count < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string} name */
const fold = (name) => name.normalize("NFKC").toUpperCase().toLowerCase().trim();

// The end of a name that says what kind of file it is, as the node sees it. A compressor's includes that of the file inside.
const extension = /(?<=.)((\.[a-z][a-z0-9]{0,7})?\.(gz|bz2|xz|zst|lz|lz4|lzma|br|z)|\.[^.]{0,16})?$/isu;

export class Tray {
  /** @type {Upload[]} those that the node has */
  uploads = [];
  /** @type {(uploads: Upload[]) => void} its owner may keep them elsewhere too */
  changed = () => {};
  /** @type {Set<Pending>} those that are on their way, or have failed */
  #pending = new Set();
  #work = Promise.resolve();
  #setbacks = 0;
  #form;
  #shown = "";

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.#form = form;
  }

  get unfinished() {
    return this.#pending.size > 0;
  }

  get #words() {
    return one(".tray-pattern", this.#form).dataset;
  }

  /** @param {Upload[]} uploads */
  show(uploads) {
    this.uploads = uploads;
    const shown = JSON.stringify([uploads, [...this.#pending].map(({ name }) => name)]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    const rows = uploads.map((upload) => {
      const row = this.#row(upload.name, upload.size, "ready");
      one("[data-detach]", row).onclick = () => {
        this.#set(this.uploads.filter((each) => each.upload !== upload.upload));
        discard([upload]);
        this.#setbacks++;
      };
      return row;
    });
    one(".tray", this.#form).replaceChildren(...rows, ...[...this.#pending].map(({ row }) => row));
  }

  /** @param {File[]} files */
  add(files) {
    const given = files.map(({ name }) => name);
    const batch = files.map((file) => {
      const name = this.#distinct(file.name, given);
      const next = { name, file, row: this.#row(name, file.size, "moving"), stop: new AbortController() };
      one("[data-detach]", next.row).onclick = () => this.#drop([next]);
      one("[data-retry]", next.row).onclick = () => this.#queue([next]);
      this.#pending.add(next);
      return next;
    });
    this.show(this.uploads);
    this.#queue(batch);
  }

  /**
   * Takes in the files of a refused post. Each replaces an upload of the same file, which may have been used up.
   * @param {Upload[]} uploads
   */
  adopt(uploads) {
    this.uploads = this.uploads.filter((old) => !uploads.some(({ name, sha256 }) => name === old.name && sha256 === old.sha256));
    for (const upload of uploads) this.uploads.push({ ...upload, name: this.#distinct(upload.name) });
    this.#set(this.uploads);
  }

  /** Waits for the uploads that are under way. Resolves to false if one failed, was refused or was removed. */
  async settle() {
    const setbacks = this.#setbacks;
    answer(this.#form, { notice: this.#words.waits, while: ".tray [data-state=moving]" });
    for (let awaited; awaited !== this.#work; ) await (awaited = this.#work);
    if (this.unfinished) answer(this.#form, { error: this.#words.blocked, while: ".tray [data-state=failed]" });
    return !this.unfinished && setbacks === this.#setbacks;
  }

  /** @param {Upload[]} uploads */
  #set(uploads) {
    this.show(uploads);
    this.changed(uploads);
  }

  /**
   * @param {string} name
   * @param {string[]} given the names that files are about to take, and that no number may lead to
   */
  #distinct(name, given = []) {
    const taken = new Set([...this.uploads, ...this.#pending].map((each) => fold(each.name)));
    if (!taken.has(fold(name))) return name;
    for (const each of given) taken.add(fold(each));
    let free = name;
    for (let nth = 2; taken.has(fold(free)); nth++) free = name.replace(extension, `-${nth}$&`);
    return free;
  }

  /**
   * @param {string} name
   * @param {number} size
   * @param {string} state
   */
  #row(name, size, state) {
    const row = /** @type {HTMLElement} */ (one(".tray-pattern li", this.#form).cloneNode(true));
    row.dataset.state = state;
    one(".name", row).textContent = inert(name);
    one("[data-size]", row).textContent = byteSize(size);
    return row;
  }

  /** @param {Pending[]} batch */
  #drop(batch) {
    for (const each of batch) {
      each.stop.abort();
      this.#pending.delete(each);
    }
    this.#setbacks++;
    this.show(this.uploads);
    answer(this.#form, {});
  }

  /** @param {Pending[]} batch is refused whole, and before any of it moves, if the node would not take the message */
  #queue(batch) {
    for (const { row } of batch) mark(row, "moving");
    answer(this.#form, {});
    this.#work = this.#work.then(async () => {
      const counted = this.uploads.map(({ name }) => ({ name, size: 0 })); // they need no more of the disk
      const files = [...counted, ...batch.map(({ name, file }) => ({ name, size: file.size }))];
      const { error, unreached } = await post("do/try-upload", new URLSearchParams(files.map((file) => ["file", JSON.stringify(file)])));
      if (error && !unreached) {
        this.#drop(batch);
        return answer(this.#form, { error });
      }
      for (const each of batch) await this.#upload(each);
    });
  }

  /** @param {Pending} each */
  async #upload(each) {
    const { name, file, row, stop } = each;
    const moved = (/** @type {number} */ part) => one("progress", row).setAttribute("value", String(part));
    // One at a time in all tabs, since a browser opens only six connections to a host.
    const text = await navigator.locks.request(`upload ${home}`, () => transmit(`do/upload?${new URLSearchParams({ name })}`, file, moved, stop.signal));
    /** @type {import("./answers.js").Outcome} */
    const { error, uploads = [] } = text ? JSON.parse(text) : { error: this.#words.broke };
    if (stop.signal.aborted) return discard(uploads);
    if (error) return mark(row, "failed", error);
    this.#pending.delete(each);
    this.#set([...this.uploads, ...uploads]);
  }
}

/**
 * @param {HTMLElement} row
 * @param {string} state
 */
function mark(row, state, reason = "") {
  row.dataset.state = state;
  one("[data-reason]", row).textContent = reason;
}

/** @type {WeakMap<HTMLFormElement, Tray>} */
const trays = new WeakMap();

/** @param {HTMLFormElement} form has the template "tray" in it */
export function trayOf(form) {
  const tray = trays.get(form) ?? new Tray(form);
  trays.set(form, tray);
  return tray;
}
