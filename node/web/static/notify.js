// Desktop notifications of what comes into the inbox, for a person who has turned them on.

import { all, home, one, onClick } from "./dom.js";

const setting = `notify:${home}`;

const wanted = () => "Notification" in window && Notification.permission === "granted" && localStorage.getItem(setting) !== null;

/** What asks for the person now: how often, by the id of its approval, room or item. */
const counts = () => new Map(all("#calls a").map((call) => [call.id, Number(call.dataset.count)]));

function showSetting() {
  one("#notify").ariaChecked = String(wanted());
}

async function toggle() {
  const refused = one("#notify-refused");
  if (wanted()) {
    localStorage.removeItem(setting);
  } else {
    refused.hidden = "Notification" in window && (await Notification.requestPermission()) === "granted";
    if (refused.hidden) localStorage.setItem(setting, "on");
  }
  showSetting();
}

/** @param {HTMLElement} call */
function announce(call) {
  // Every open tab announces it, and the tag makes those one.
  const notice = new Notification(call.textContent ?? "", { tag: `${call.id}:${call.dataset.count}`, icon: "static/icon.svg" });
  notice.onclick = () => {
    window.focus();
    call.click();
  };
}

export function startNotifications() {
  let known = counts();
  document.addEventListener("updated", () => {
    const fresh = all("#calls a").filter((call) => Number(call.dataset.count) > (known.get(call.id) ?? 0));
    known = counts();
    if (wanted() && !document.hasFocus()) fresh.forEach(announce);
  });
  onClick("#notify", toggle);
  addEventListener("storage", showSetting);
  showSetting();
}
