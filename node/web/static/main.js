// Starts the parts that this view has.

import { startApprovals } from "./approvals.js";
import { startAttaching } from "./attach.js";
import { startComposer } from "./composer.js";
import { startConnection } from "./connection.js";
import { startDialogs } from "./dialogs.js";
import { one } from "./dom.js";
import { startFocus } from "./focus.js";
import { startForms } from "./forms.js";
import { startInvite } from "./invite.js";
import { follow } from "./live.js";
import { startLog } from "./log.js";
import { startNotifications } from "./notify.js";
import { startOutbox } from "./outbox.js";
import { startPreviews } from "./previews.js";
import { startReplay } from "./replay.js";
import { startSending } from "./sending.js";
import { startSteady } from "./steady.js";
import { startTyping } from "./typing.js";

for (const start of [startSteady, startFocus, startDialogs, startTyping, startForms, startApprovals, startNotifications, startOutbox, startAttaching, startPreviews]) start();
const composer = document.getElementById("composer");
if (composer instanceof HTMLFormElement) {
  startComposer(composer);
  startSending(composer.dataset.to ?? "");
  startLog(one("#log"));
}
const scrubber = document.getElementById("scrubber");
if (scrubber instanceof HTMLInputElement) startReplay(scrubber);
if (document.getElementById("drawer")) startInvite();
startConnection();
document.body.toggleAttribute("data-ready", true);
void follow();
