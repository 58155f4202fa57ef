// Giving one message to one of DSH's sessions, exactly once.
//
// The follow-up's id is the claim's, and the session's own log is the only record of what became of
// it. So this can be stopped at any line, on either side, and started again with the same letter.

import { isOurs, logOf, sourceFor } from "./host.mjs";

/** @import { Agent, Session } from "./host.d.ts" */
/** @import { Host } from "./host.mjs" */
/** @typedef {{claim: string, prompt: string, byline?: string, running?: boolean}} Letter */
/** @typedef {{state: string, detail?: string}} Progress */

/**
 * What each ending of a turn means. Other machines see the details, so DSH's own words stay out.
 * @type {Record<string, Progress>}
 */
const endings = {
  completed: { state: "done" },
  aborted: { state: "interrupted", detail: "the turn was stopped in DeepSeek Harness" },
  interrupted: { state: "interrupted", detail: "DeepSeek Harness stopped during the turn" },
  "max-tokens": { state: "failed", detail: "the model reached its limit of output" },
};
const failure = { state: "failed", detail: "the turn failed; its conversation in DeepSeek Harness says why" };
const turnedAway = { state: "failed", detail: "DeepSeek Harness dropped it before the model saw it" };

/** @param {Session} session */
function lastEnd(session) {
  return logOf(session).findLast((event) => event.type === "turn/end");
}

/**
 * Looks in the log for a follow-up, and for how its turn ended.
 * @param {Session} session
 * @param {string} id
 */
function fate(session, id) {
  const events = logOf(session);
  const at = events.findLastIndex((event) => event.type === "user/message" && event.data.id === id);
  const end = at < 0 ? undefined : events.slice(at).find((event) => event.type === "turn/end");
  return { taken: at >= 0, ending: end && (endings[end.data.reason.kind] ?? failure) };
}

/**
 * Takes our follow-ups out of DSH's queue. One that a crash or a cancel left there would run later,
 * with the user's next prompt.
 * @param {Agent} agent
 */
function withdraw(agent) {
  for (const message of agent.inbox.nextTurn.filter(isOurs)) agent.inbox.remove(message.id);
}

/**
 * Returns the ending of a letter that is not in the log, and must not be handed over either.
 * @param {Host} host
 * @param {string} id
 * @param {Letter} letter
 * @returns {Progress | undefined}
 */
function refuse(host, id, letter) {
  if (letter.running) return endings.interrupted; // DSH has lost its record of a turn that began
  if (host.archived(id)) return { state: "failed", detail: "the session is archived in DeepSeek Harness" };
}

/**
 * Queues a letter, and returns its ending if DSH won't have it.
 * @param {Agent} agent
 * @param {Letter} letter
 * @param {(error: unknown) => void} complain
 * @returns {Progress | undefined}
 */
function follow(agent, letter, complain) {
  withdraw(agent);
  try {
    agent.followup({ id: letter.claim, role: "user", content: [{ type: "text", text: letter.prompt }], source: sourceFor(agent.session, letter.byline) });
  } catch (error) {
    complain(error);
    return { state: "failed", detail: "DeepSeek Harness refused the message; its terminal says why" };
  }
}

/**
 * Hands a letter over unless DSH has it already, and returns its ending. If it throws, the claim is
 * still open, and it must be called again.
 * @param {Host} host
 * @param {string} id the session's, in DSH
 * @param {Letter} letter
 * @param {object} hooks
 * @param {(condition: () => boolean) => Promise<void>} hooks.until waits for the session to change
 * @param {() => Promise<void>} hooks.taken says that the message is on DSH's disk
 * @param {(error: unknown) => void} hooks.complain
 * @returns {Promise<Progress>}
 */
export async function handOver(host, id, letter, { until, taken, complain }) {
  const agent = await host.resume(id);
  const shortfall = host.shortfall(agent);
  if (shortfall) return { state: letter.running ? "interrupted" : "failed", detail: `${shortfall}; run \`dshnode doctor\` on its machine` };
  if (!agent) return { state: "failed", detail: "DeepSeek Harness could not resume the session; open it there to see why" };
  const { session } = agent;
  const look = () => fate(session, letter.claim);
  const stopped = () => agent.status === "idle" || host.agent(id) !== agent;

  await until(() => look().taken || stopped());
  if (!look().taken) {
    const before = lastEnd(session);
    let refusal = refuse(host, id, letter) ?? follow(agent, letter, complain);
    if (!refusal) {
      // An agent that is compacting shows as idle, and starts the turn when it has finished.
      const due = () => host.agent(id) === agent && lastEnd(session) === before && agent.inbox.nextTurn.some((m) => m.id === letter.claim);
      await until(() => look().taken || (stopped() && !due()));
    }
    if (!look().taken) {
      // What a cancel or a shutdown kept out can be tried again. What DSH turned away would be again.
      const end = lastEnd(session);
      refusal ??= end === before || end?.data.reason.kind === "aborted" ? { state: "delivered" } : turnedAway;
      withdraw(agent);
      await host.flush(session);
      return refusal;
    }
  }
  await host.flush(session);
  await taken();
  await until(() => look().ending !== undefined || stopped());
  return look().ending ?? endings.interrupted;
}
