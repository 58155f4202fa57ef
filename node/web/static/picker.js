// The list that @ opens. The node renders the candidates; this filters them and tracks the choice.

import { all } from "./dom.js";

const mostShown = 50;
const longestAlias = 128;

/** @param {string} name */
const fold = (name) => name.normalize("NFKC").toLowerCase();

export const candidates = () => all("#candidates > li");

export class Picker {
  /** Where the @ is, while the list is open. */
  start = -1;
  #dismissed = -1;
  #query = "";
  #list;
  #input;

  /**
   * @param {HTMLElement} list
   * @param {HTMLTextAreaElement} input
   */
  constructor(list, input) {
    this.#list = list;
    this.#input = input;
  }

  get chosen() {
    return this.start < 0 ? undefined : all("[aria-selected=true]", this.#list)[0];
  }

  /**
   * Opens, filters or closes the list to suit what stands before the caret.
   * @param {import("./draft.js").Mention[]} mentions
   */
  update(mentions) {
    const { value, selectionStart, selectionEnd } = this.#input;
    const before = value.slice(0, selectionStart);
    const start = Math.max(before.lastIndexOf("@"), before.lastIndexOf("＠"));
    const query = fold(before.slice(start + 1, start + 2 + longestAlias));
    if (start !== this.#dismissed) this.#dismissed = -1;
    // Only ASCII continues a word, as in an e-mail address: many scripts put no space before a name.
    const inWord = /[\w.-]/.test(before[start - 1] ?? "");
    const wanted = start >= 0 && start !== this.#dismissed && selectionStart === selectionEnd && !inWord && !mentions.some((m) => m.start === start);
    const rank = (/** @type {HTMLElement} */ option) => fold(option.dataset.alias ?? "").indexOf(query);
    const matches = wanted && !query.startsWith(" ") ? candidates().filter((option) => rank(option) >= 0) : [];
    const options = matches
      .sort((a, b) => Math.sign(rank(a)) - Math.sign(rank(b)))
      .slice(0, mostShown)
      .map((match) => Object.assign(/** @type {HTMLElement} */ (match.cloneNode(true)), { id: `option-${match.dataset.id}`, role: "option" }));
    const previous = query === this.#query ? this.chosen?.id : undefined;
    const ids = (/** @type {HTMLElement[]} */ list) => list.map((option) => option.id).join();
    this.start = options.length > 0 ? start : -1;
    this.#query = query;
    this.#list.hidden = options.length === 0;
    if (previous && ids(options) === ids(all("li", this.#list))) return;
    this.#list.replaceChildren(...options);
    this.#choose(options.find((option) => option.id === previous) ?? options[0]);
  }

  /** @param {number} step */
  move(step) {
    const options = all("li", this.#list);
    this.#choose(options.at((options.findIndex((option) => option === this.chosen) + step) % options.length));
  }

  /** Closes the list until another @ is typed. */
  dismiss() {
    this.#dismissed = this.start;
    this.update([]);
  }

  /** @param {HTMLElement | undefined} chosen */
  #choose(chosen) {
    for (const option of all("li", this.#list)) option.ariaSelected = String(option === chosen);
    if (chosen) this.#input.setAttribute("aria-activedescendant", chosen.id);
    else this.#input.removeAttribute("aria-activedescendant");
    chosen?.scrollIntoView({ block: "nearest" });
  }
}
