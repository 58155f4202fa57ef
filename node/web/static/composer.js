// Writing and sending. Text never becomes a mention: only a choice in the picker does.

import { answer, toast } from "./answers.js";
import { post } from "./connection.js";
import { confirmed } from "./dialogs.js";
import { all, element, one, onClick } from "./dom.js";
import { blank, changed, edited, hasContent, load, restored, save, splice } from "./draft.js";
import { fields, whenUploaded } from "./forms.js";
import { onAsking, refresh } from "./live.js";
import { enqueue, forget, postsTo, resend, watcher } from "./outbox.js";
import { candidates, Picker } from "./picker.js";
import { discard, trayOf, withUploads } from "./tray.js";

// Safari ends a composition before the key that confirms it, and then gives that key this code.
const composingKey = 229;

const touch = matchMedia("(pointer: coarse)");

/** @param {HTMLFormElement} form */
export function startComposer(form) {
  const input = /** @type {HTMLTextAreaElement} */ (one("#text"));
  const list = document.getElementById("picker");
  const picker = list && new Picker(list, input);
  const place = form.dataset.to ?? "";
  const tray = trayOf(form);
  let draft = load(place);
  let editFrom = Infinity;

  /** @param {import("./draft.js").Draft} next */
  function set(next) {
    if (next.reply && next.reply.id !== draft.reply?.id) void refresh(); // the node words the quote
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
    tray.show(draft.files ?? []);
    showWakes();
    one("#now").ariaPressed = String(Boolean(draft.now));
    if (!picker) return;
    one("#as-task").ariaPressed = String(Boolean(draft.task));
    one("#replying").hidden = !draft.reply;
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
    if (tray.unfinished && !(await whenUploaded(form, tray))) return;
    if (!draft.text.trim() && !draft.files?.length) return;
    if (new Blob([draft.text]).size > Number(input.dataset.max)) return answer(form, { error: input.dataset.tooLong });
    const sent = draft;
    set(blank());
    answer(form, {});
    enqueue({ place, action: form.action, body: String(bodyOf(form, sent)), draft: sent });
    document.dispatchEvent(new Event("sent"));
  }

  /**
   * Adds a refused post to the draft.
   * @param {string} text
   * @param {{ id: string, alias: string }[]} addressed
   * @param {Pick<import("./draft.js").Draft, "reply" | "task" | "replaces" | "files">} was
   */
  function redraft(text, addressed, { reply, task, replaces = [], files = [] }) {
    tray.adopt(files);
    const next = restored(draft, text, addressed, reply);
    set({ ...next, task: next.task || task, replaces: [...new Set([...(draft.replaces ?? []), ...replaces])] });
    input.focus();
  }

  // A refused post comes back to the box only if that can't mix it into other words, or change their order.
  watcher.answered = (sent, outcome) => {
    const alone = postsTo(place).every((each) => each.draft.key === sent.draft.key || each.state === "taken");
    const comesBack = outcome.error && !outcome.unsure && sent.place === place && form.checkVisibility() && !hasContent(draft) && !tray.unfinished && alone;
    if (comesBack) {
      set(sent.draft);
      forget(sent);
    }
    if (comesBack || (outcome.notice && sent.place === place)) answer(form, outcome);
    else if (outcome.error && sent.place !== place) toast(outcome);
  };
  tray.changed = (files) => set(changed(draft, { files }));
  onAsking((query) => draft.reply && query.set("reply", draft.reply.id));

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
    else if (event.key === "Enter" && (!touch.matches || event.ctrlKey || event.metaKey)) form.requestSubmit();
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
    set(changed(draft, { reply: id ? { id } : undefined, task: draft.task && !id }));
    one("#replying-to").textContent = button.dataset.reply ?? "";
    input.focus();
  });
  onClick("#as-task", () => {
    set(changed(draft, { task: !draft.task, reply: undefined, now: false }));
    input.focus();
  });
  onClick("#now", () => {
    set(changed(draft, { now: !draft.now, task: false }));
    input.focus();
  });
  onClick("[data-redraft]", async (button) => {
    const { redraft: text = "", replyTo } = button.dataset;
    const addressed = all("data", button).map((data) => ({ id: data.getAttribute("value") ?? "", alias: data.dataset.alias ?? "" }));
    const message = button.closest("article")?.dataset.message ?? "";
    const { error, uploads: files } = "reattach" in button.dataset ? await post("do/reattach", new URLSearchParams({ room: place, message })) : {};
    if (error) return answer(form, { error });
    redraft(text, addressed, { reply: replyTo ? { id: replyTo } : undefined, task: "offer" in button.dataset, replaces: [message], files });
  });
  onClick("[data-unsent]", async (button) => {
    const unsent = postsTo(place).find((each) => each.draft.key === button.closest("article")?.dataset.sending);
    if (!unsent || (button.dataset.confirm && !(await confirmed(button.dataset.confirm)))) return;
    if (button.dataset.unsent === "again") return resend(unsent);
    const { text, mentions } = unsent.draft;
    if (button.dataset.unsent === "edit") redraft(text, mentions.map(({ id, start, end }) => ({ id, alias: text.slice(start + 1, end) })), unsent.draft);
    else discard(unsent.draft.files ?? []);
    forget(unsent);
  });
  document.addEventListener("updated", show);
  // Another tab has changed or sent this draft.
  addEventListener("storage", (event) => {
    if (event.key !== `draft ${place}`) return;
    draft = load(place);
    if (draft.reply) void refresh();
    show();
  });

  set(input.value ? splice(draft, draft.text.length, draft.text.length, input.value) : draft); // some may have been typed before this ran
  if (touch.matches) input.enterKeyHint = "enter";
  else input.focus();
}

/**
 * @param {HTMLFormElement} form
 * @param {import("./draft.js").Draft} draft
 */
function bodyOf(form, draft) {
  const body = withUploads(fields(form), draft.files ?? []);
  const preset = document.querySelector("#preset select");
  const values = { to: form.dataset.to, text: draft.text.trim() && draft.text, key: draft.key, replyTo: draft.reply?.id, preset: preset instanceof HTMLSelectElement && preset.value };
  for (const [name, value] of Object.entries(values)) body.set(name, value || "");
  for (const id of new Set(draft.mentions.map((m) => m.id))) body.append("mention", id);
  for (const id of draft.replaces ?? []) body.append("replaces", id);
  if (draft.now) body.set("now", "");
  if (draft.task) {
    body.set("task", "");
    // A name in front only says who is to have it, and would be wrong once it is handed on.
    if (draft.mentions[0]?.start === 0) body.set("text", draft.text.slice(draft.mentions[0].end).trimStart());
  }
  return body;
}
