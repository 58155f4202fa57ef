name: Gemini CLI
description: Runs the session on Google's Gemini CLI, as it is installed and logged in on this node.
order: 40
