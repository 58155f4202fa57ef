// Writing and sending. Text never becomes a mention: only a choice in the picker does.

import { all, element, one, onClick } from "./dom.js";
import { blank, changed, edited, load, restored, save, splice } from "./draft.js";
import { answer, post } from "./forms.js";
import { candidates, Picker } from "./picker.js";

// Safari ends a composition before the key that confirms it, and then gives that key this code.
const composingKey = 229;

/** @param {HTMLFormElement} form */
export function startComposer(form) {
  const input = /** @type {HTMLTextAreaElement} */ (one("#text"));
  const list = document.getElementById("picker");
  const picker = list && new Picker(list, input);
  const place = form.dataset.to ?? "";
  let draft = load(place);
  let editFrom = Infinity;
  let sending = ""; // the key of the post that is on its way
  let again = false;

  /** @param {import("./draft.js").Draft} next */
  function set(next) {
    draft = next;
    save(place, draft);
    show();
  }

  function show() {
    if (!form.isConnected) return;
    if (input.value !== draft.text) input.value = draft.text;
    // The mirror lies behind the input: it marks the mentions, and gives the input its height.
    let done = 0;
    const parts = draft.mentions.flatMap(({ start, end }) => {
      const gap = draft.text.slice(done, start);
      done = end;
      return [gap, element("mark", draft.text.slice(start, end))];
    });
    one("#mirror").replaceChildren(...parts, `${draft.text.slice(done)}\n`);
    showWakes();
    if (!picker) return;
    one("#as-task").ariaPressed = String(Boolean(draft.task));
    one("#replying").hidden = !draft.reply;
    one("#replying-to").textContent = draft.reply?.label ?? "";
    picker.update(draft.mentions);
  }

  function showWakes() {
    const members = candidates().map((option) => option.dataset);
    const chosen = new Set(draft.mentions.map((m) => m.id));
    const groups = {
      wakes: members.filter((m) => m.kind === "session" && ((chosen.has("all") && !("closed" in m)) || chosen.has(m.id ?? ""))).map((m) => m.alias),
      notifies: members.filter((m) => m.kind === "person" && chosen.has(m.id ?? "")).map((m) => m.alias),
      gone: draft.mentions.filter((m) => !members.some(({ id }) => id === m.id)).map((m) => draft.text.slice(m.start + 1, m.end)),
    };
    const line = element("p", "");
    for (const [group, names] of Object.entries(groups)) {
      if (names.length > 0) line.append(`${form.dataset[group]} `, element("bdi", names.join(", "), group), " ");
    }
    if (draft.task && groups.gone.length === 0) {
      const to = chosen.size === 1 ? members.find((m) => m.kind !== "all" && chosen.has(m.id ?? "")) : undefined;
      line.replaceChildren(...(to ? [`${form.dataset.offers} `, element("bdi", to.alias ?? "")] : [form.dataset.whom ?? ""]));
    }
    if (!line.hasChildNodes()) line.append(form.dataset.nobody ?? "");
    const wakes = one("#wakes");
    if (wakes.textContent !== line.textContent) wakes.replaceChildren(...line.childNodes);
  }

  /**
   * @param {number} start
   * @param {string} text replaces what lies between start and the selection's end
   * @param {string} [id] makes it a mention of this member
   */
  function insert(start, text, id) {
    const next = splice(draft, start, input.selectionEnd, text);
    if (id) next.mentions = [...next.mentions, { id, start, end: start + text.length - 1 }].sort((a, b) => a.start - b.start);
    input.setRangeText(text, start, input.selectionEnd, "end");
    input.focus();
    set(next);
  }

  /** @param {HTMLElement} option */
  function pick(option) {
    if (picker) insert(picker.start, `@${option.dataset.alias} `, option.dataset.id);
  }

  async function send() {
    if (sending) again ||= draft.key !== sending;
    if (sending || !draft.text.trim()) return;
    const sent = draft;
    const body = new URLSearchParams({ to: place, text: sent.text, key: sent.key, replyTo: sent.reply?.id ?? "" });
    if (form.dataset.on) body.set("on", form.dataset.on);
    for (const id of new Set(sent.mentions.map((m) => m.id))) body.append("mention", id);
    for (const id of sent.replaces ?? []) body.append("replaces", id);
    if (sent.task) {
      body.set("task", "");
      // A name in front only says who is to have it, and would be wrong once it is handed on.
      if (sent.mentions[0]?.start === 0) body.set("text", sent.text.slice(sent.mentions[0].end).trimStart());
    }
    save(place, sent);
    sending = sent.key;
    form.ariaBusy = "true";
    const outcome = await post(form.action, body);
    sending = "";
    form.ariaBusy = null;
    answer(form, outcome);
    const more = again;
    again = false;
    if (outcome.error) return;
    // What was typed meanwhile is the start of the next message.
    const rest = draft.text.startsWith(sent.text) ? splice(draft, 0, sent.text.length, "") : draft;
    set({ ...blank(), text: rest.text, mentions: rest.mentions, reply: draft.reply?.id === sent.reply?.id ? undefined : draft.reply });
    document.dispatchEvent(new Event("sent"));
    if (more) await send();
  }

  input.addEventListener("beforeinput", () => (editFrom = input.selectionStart));
  input.addEventListener("input", () => {
    set(edited(draft, input.value, editFrom, input.selectionEnd));
    editFrom = Infinity;
  });
  input.addEventListener("selectionchange", () => picker?.update(draft.mentions));
  input.addEventListener("keydown", (event) => {
    if (event.isComposing || event.keyCode === composingKey || event.shiftKey) return;
    const option = picker?.chosen;
    if (option && (event.key === "Enter" || event.key === "Tab")) pick(option);
    else if (option && (event.key === "ArrowDown" || event.key === "ArrowUp")) picker.move(event.key === "ArrowUp" ? -1 : 1);
    else if (option && event.key === "Escape") picker.dismiss();
    else if (draft.reply && event.key === "Escape") set(changed(draft, { reply: undefined }));
    else if (event.key === "Enter") form.requestSubmit();
    else return;
    event.preventDefault();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void send();
  });
  list?.addEventListener("mousedown", (event) => event.preventDefault()); // the input keeps the focus
  onClick("#picker > li", pick);
  onClick("#at", () => insert(input.selectionStart, /[\w.-]/.test(draft.text[input.selectionStart - 1] ?? "") ? " @" : "@"));
  onClick("#unreply, [data-reply]", (button) => {
    const id = button.closest("article")?.dataset.message;
    set(changed(draft, { reply: id ? { id, label: button.dataset.reply ?? "" } : undefined, task: draft.task && !id }));
    input.focus();
  });
  onClick("#as-task", () => {
    set(changed(draft, { task: !draft.task, reply: undefined }));
    input.focus();
  });
  onClick("[data-redraft]", (button) => {
    const refused = button.closest("article")?.dataset.message ?? "";
    const { redraft = "", replyTo, label = "" } = button.dataset;
    const addressed = all("data", button).map((data) => ({ id: data.getAttribute("value") ?? "", alias: data.dataset.alias ?? "" }));
    const next = restored(draft, redraft, addressed, replyTo ? { id: replyTo, label } : undefined);
    set({ ...next, task: next.task || "offer" in button.dataset, replaces: [...new Set(draft.replaces).add(refused)] });
    input.focus();
  });
  document.addEventListener("updated", show);
  // Another tab has changed or sent this draft.
  addEventListener("storage", (event) => {
    if (event.key !== `draft ${place}`) return;
    draft = load(place);
    show();
  });

  if (input.value) set(splice(draft, draft.text.length, draft.text.length, input.value)); // typed before this ran
  show();
  if (!matchMedia("(pointer: coarse)").matches) input.focus();
}
