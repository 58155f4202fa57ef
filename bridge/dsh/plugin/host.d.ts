// The part of DeepSeek Harness that the plugin uses. The plugin imports nothing from it.

export interface Header {
  id: string;
  cwd?: string;
  origin?: string;
  parentSession?: string;
}

export interface Message {
  id: string;
  role: "user";
  content: { type: "text"; text: string }[];
  source: { kind: string; plugin?: string; form?: string };
}

export type SessionEvent =
  | { type: "user/message"; data: Message }
  | { type: "turn/end"; data: { reason: { kind: string } } }
  | { type: "session/title" };

export interface Session {
  id: string;
  header: Header;
  events: readonly SessionEvent[];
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

export interface Context {
  agents: { list(): Agent[]; get(id: string): Agent | undefined };
  sessions: { flush(session: Session): Promise<unknown> };
  tools: { register(tool: Tool): () => void };
  typert: { lookups: { get(name: "agent"): { resolve(id: string): Promise<Agent> } } };
  sessionPersistence: { list(): Promise<(Header | { header: Header })[]> };
  workspaceRegistry: { archivedSessionIds: readonly string[] };
  sessionTitle: { get(session: Session): { title: string } | undefined };
  sessionProjectionCache: { cachedSnapshot(header: Header): { values?: { title?: string | null } } | undefined };
  get(name: "loader"): { await(): Promise<void> } | undefined;
  effect(start: () => () => void): void;
  on(name: "agent/created" | "agent/status" | "agent/inbox/discarded" | "agent/disposed", listener: (event: { agent: Agent }) => void): void;
  on(name: "session/event", listener: (session: Session, event: SessionEvent) => void): void;
  on(name: "domain/changed", listener: (change: { domain: string }) => void): void;
}
