package userenv

import (
	"slices"
	"strings"
)

// startsWith returns a test of NAME=value. A prefix that ends in "=" is a whole name.
func startsWith(prefixes ...string) func(variable string) bool {
	return func(variable string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	}
}

var (
	// marksAgent is what an agent's program sets for its children. Passed on, it would hand that
	// agent's identity and sockets to every session.
	marksAgent = startsWith(
		"DSHNODE_TOKEN=", "DSHNODE_MESSAGE_ID=", "DSHNODE_FROM=", "DSHNODE_ROOM=", "DSHNODE_RUN=",
		"CLAUDECODE=", "CLAUDE_PROJECT_DIR=", "CLAUDE_ENV_FILE=", "CLAUDE_CODE_ENTRYPOINT=", "CLAUDE_CODE_SSE_PORT=",
		"CLAUDE_CODE_SESSION_", "CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_CHILD_", "CLAUDE_CODE_EXECPATH=", "CLAUDE_PID=", "AI_AGENT=",
		"CODEX_THREAD_ID=", "CODEX_SESSION_ID=", "CODEX_TOOL_CALL_ID=", "CODEX_SANDBOX", "CODEX_CI=",
		"GEMINI_CLI=", "GEMINI_CLI_IN_SHELL=", "GEMINI_CLI_NO_RELAUNCH=", // it runs itself again, with the project's .env
		"OPENCODE=", "OPENCODE_PID=", "DSH_SESSION_", "DSH_SHELL=")

	// namesRepository would point every session's git at one repository.
	namesRepository = startsWith(
		"GIT_DIR=", "GIT_WORK_TREE=", "GIT_COMMON_DIR=", "GIT_INDEX_FILE=", "GIT_PREFIX=", "GIT_NAMESPACE=", "GIT_IMPLICIT_WORK_TREE=",
		"GIT_OBJECT_DIRECTORY=", "GIT_ALTERNATE_OBJECT_DIRECTORIES=", "GIT_QUARANTINE_PATH=", "GIT_GRAFT_FILE=", "GIT_SHALLOW_FILE=")

	// isPass is a job's secret, with which any session could post as that guest.
	isPass = startsWith("DSHNODE_PASS=")

	// marksFolder shows that direnv or mise has loaded one folder's variables.
	marksFolder = startsWith("DIRENV_DIR=", "__MISE_DIFF=")

	// isBasic is what a login has before any shell runs.
	isBasic = startsWith("HOME=", "USER=", "LOGNAME=", "SHELL=", "LANG=", "LC_", "TZ=", "TMPDIR=",
		"XDG_RUNTIME_DIR=", "DBUS_SESSION_BUS_ADDRESS=", "SSH_AUTH_SOCK=", "DISPLAY=", "WAYLAND_DISPLAY=")
)
