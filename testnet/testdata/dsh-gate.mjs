// A plugin for tests. It lets one hold a follow-up at the two points inside DSH where it is in no
// conversation yet.

export const name = "gate";
export const inject = ["sessions"];

export function apply(ctx, { url }) {
  const pass = async (agent, point, signal) => {
    await ctx.sessions.flush(agent.session);
    await fetch(`${url}/${agent.session.id}/${point}`, { signal });
  };
  ctx.on("agent/inbox/inserted", ({ agent, message }) => {
    if (message.source.plugin === "dshnode") agent.runMaintenance((signal) => pass(agent, "queued", signal)).catch(() => {});
  });
  ctx.on("agent/pre-step", async ({ agent, messages, signal }, next) => {
    if (messages.some((message) => message.source.plugin === "dshnode")) await pass(agent, "dequeued", signal);
    return next();
  });
}
