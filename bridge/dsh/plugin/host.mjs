// All that the plugin takes from DSH, whose interface changes from one release to the next.

/** @import { Agent, Context, Header, Message, Services, Session, Tool } from "./host.d.ts" */

export const pluginName = "dshnode";

/** @type {(keyof Services)[]} */
export const services = ["agents", "sessions", "tools", "typert", "sessionPersistence", "workspaceRegistry", "sessionTitle", "sessionProjectionCache"];

const ownKind = `plugin:${pluginName}`;
/** What DSH keeps its own summaries to. */
const summaryLength = 120;

/**
 * The source of a message of ours. With the kind "user", DSH would expand commands and
 * references in the text. From format 4 on, a log with the kind "plugin" can't be read, and before
 * that, one with a kind of our own can't be upgraded.
 * A notice's summary is what the user sees of it without opening it.
 * @param {Session} session
 * @param {string} [byline] an older node gives none
 */
export function sourceFor({ header }, byline) {
  const form = byline ? { form: "notice", summary: [...byline].slice(0, summaryLength).join("") } : { form: "relay" };
  return header.version >= 4 ? { kind: ownKind, ...form } : { kind: "plugin", plugin: pluginName, ...form };
}

/** @param {Message} message */
export function isOurs({ source }) {
  return source.plugin === pluginName || source.kind === ownKind;
}

/** @param {Session} session */
export function logOf(session) {
  const events = session.snapshotEvents ? session.snapshotEvents() : session.events;
  if (!events) throw new TypeError("the session has no log");
  return events;
}

/**
 * @param {Record<string, unknown>} needs
 * @returns {string[]} the names of those that are absent
 */
function absent(needs) {
  return Object.keys(needs).filter((name) => !needs[name]);
}

export class Host {
  #ctx;

  /** @param {Context} ctx */
  constructor(ctx) {
    this.#ctx = ctx;
  }

  /**
   * Says what this DSH lacks for a message to be handed over safely, if anything. Senders see it.
   * @param {Agent} [agent] what it lacks shows only once it is loaded
   */
  shortfall(agent) {
    const ctx = this.#ctx;
    const lacks = absent({
      "agents.list": ctx.get("agents")?.list,
      "agents.get": ctx.get("agents")?.get,
      "sessions.flush": ctx.get("sessions")?.flush,
      "tools.register": ctx.get("tools")?.register,
      "typert.lookups.get": ctx.get("typert")?.lookups?.get,
      "sessionPersistence.list": ctx.get("sessionPersistence")?.list,
      "workspaceRegistry.archivedSessionIds": ctx.get("workspaceRegistry")?.archivedSessionIds,
      ...(agent && {
        "agent.status": ["idle", "running"].includes(agent.status),
        "agent.followup": agent.followup,
        "agent.inbox.nextTurn": agent.inbox?.nextTurn,
        "agent.inbox.remove": agent.inbox?.remove,
        "session.snapshotEvents": agent.session.snapshotEvents ?? agent.session.events,
      }),
    });
    return lacks.length > 0 ? `this version of DeepSeek Harness has no ${lacks.join(", ")}, which dshnode's plugin needs` : undefined;
  }

  /** Returns the headers of the sessions on disk. */
  async stored() {
    const rows = (await this.#ctx.get("sessionPersistence")?.list?.()) ?? [];
    return rows.map((row) => ("header" in row ? row.header : row));
  }

  /** Returns the headers of the sessions in memory. */
  loaded() {
    return (this.#ctx.get("agents")?.list?.() ?? []).map((agent) => agent.session.header);
  }

  /** Returns a session's agent, if it is loaded. @param {string} id */
  agent(id) {
    return this.#ctx.get("agents")?.get?.(id);
  }

  /** Is agent, and loads it if it can. @param {string} id */
  async resume(id) {
    try {
      return this.agent(id) ?? (await this.#ctx.get("typert")?.lookups.get("agent")?.resolve(id));
    } catch {
      return undefined; // DSH shows why when the session is opened there
    }
  }

  /** @param {string} id */
  archived(id) {
    return this.#ctx.get("workspaceRegistry")?.archivedSessionIds?.includes(id);
  }

  /** @param {Header} header */
  title(header) {
    try {
      const agent = this.agent(header.id);
      if (agent) return this.#ctx.get("sessionTitle")?.get(agent.session)?.title;
      // Some releases also take the length of what a fork inherited, and know no title if it is wrong.
      const cache = this.#ctx.get("sessionProjectionCache");
      return (cache?.cachedSnapshot.length === 3 ? cache.cachedSnapshot(header, 0) : cache?.cachedSnapshot(header))?.values?.title;
    } catch {
      return undefined; // the node keeps the title that it has
    }
  }

  /** Returns once the session's log is on disk. @param {Session} session */
  async flush(session) {
    const sessions = this.#ctx.get("sessions");
    if (!sessions) throw new DOMException("DSH is stopping", "AbortError");
    await sessions.flush(session);
  }

  /** @param {Tool} tool @returns {() => void} what removes it */
  register(tool) {
    return this.#ctx.get("tools")?.register?.(tool) ?? (() => {});
  }
}
