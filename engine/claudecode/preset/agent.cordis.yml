# This preset runs on the claude-code engine because it has the engine's name.
# A persona row's text is appended to Claude Code's system prompt.
[]
