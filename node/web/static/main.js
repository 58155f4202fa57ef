// Starts the parts that this view has.

import { startComposer } from "./composer.js";
import { one } from "./dom.js";
import { startForms } from "./forms.js";
import { startInvite } from "./invite.js";
import { follow } from "./live.js";
import { startLog } from "./log.js";
import { startNotifications } from "./notify.js";
import { startReplay } from "./replay.js";

startForms();
startNotifications();
const composer = document.getElementById("composer");
if (composer instanceof HTMLFormElement) {
  startComposer(composer);
  startLog(one("#log"));
}
const scrubber = document.getElementById("scrubber");
if (scrubber instanceof HTMLInputElement) startReplay(scrubber);
if (document.getElementById("drawer")) startInvite();
document.body.toggleAttribute("data-ready", true);
void follow();
