// The part of DeepSeek Harness that the plugin uses. The plugin imports nothing from it.
// A release may lack any service, and host.mjs looks before it relies on one.

export interface Header {
  /** The format of the log: 0 in 0.1.0, 3 in 0.1.5, and 4 from 0.1.7. */
  version: number;
  id: string;
  cwd?: string;
  origin?: string;
  parentSession?: string;
}

export interface Message {
  id: string;
  role: "user";
  content: { type: "text"; text: string }[];
  source: { kind: string; plugin?: string; form?: string; summary?: string };
}

export type SessionEvent =
  | { type: "user/message"; data: Message }
  | { type: "turn/end"; data: { reason: { kind: string } } }
  | { type: "session/title" };

export interface Session {
  id: string;
  header: Header;
  /** Before 0.1.2-alpha.4. */
  events?: readonly SessionEvent[];
  /** From 0.1.2-alpha.4. */
  snapshotEvents?(): readonly SessionEvent[];
}

export interface Agent {
  session: Session;
  status: "idle" | "running";
  inbox: { nextTurn: readonly Message[]; remove(id: string): boolean };
  followup(message: Message): void;
}

export interface Tool {
  name: string;
  description: string;
  parameters: object;
  output: { schema: object; render(args: unknown, value: string): Message["content"] };
  execute(args: unknown, exec: { agent?: Agent; signal: AbortSignal }): Promise<string>;
}

export interface Services {
  agents: { list(): Agent[]; get(id: string): Agent | undefined };
  sessions: { flush(session: Session): Promise<unknown> };
  tools: { register(tool: Tool): () => void };
  typert: { lookups: { get(name: "agent"): { resolve(id: string): Promise<Agent | undefined> } | undefined } };
  /** In 0.1.5 each row is wrapped. */
  sessionPersistence: { list(): Promise<(Header | { header: Header })[]> };
  workspaceRegistry: { archivedSessionIds: readonly string[] };
  sessionTitle: { get(session: Session): { title: string } | undefined };
  /** In 0.1.5 it has three parameters, and throws without the second. */
  sessionProjectionCache: { cachedSnapshot(header: Header, inheritedEventCount?: number): { values?: { title?: string | null } } | undefined };
}

export interface Context {
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
  get(name: "loader"): { await(): Promise<void> } | undefined;
  inject(names: string[], apply: (ctx: Context) => void): void;
  effect(start: () => () => void): void;
  on(name: "agent/created" | "agent/status" | "agent/inbox/discarded" | "agent/disposed", listener: (event: { agent: Agent }) => void): void;
  on(name: "session/event", listener: (session: Session, event: SessionEvent) => void): void;
  on(name: "domain/changed", listener: (change: { domain: string }) => void): void;
}
