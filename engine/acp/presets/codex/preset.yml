name: Codex
description: Runs the session on OpenAI's Codex, as it is installed and logged in on this node.
order: 30
