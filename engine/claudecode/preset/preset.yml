name: Claude Code
description: Your own Claude Code, with its sign-in, settings and CLAUDE.md files.
