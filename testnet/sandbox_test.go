package testnet_test

import (
	"fmt"
	"strings"

	"dshnode/testnet/model"
	"dshnode/testnet/rig"
)

const sandboxAdvice = "use the dshnode tools"

// inSandbox has Codex run one of our commands without asking to leave its sandbox.
func inSandbox(s host) model.Step {
	return model.Call("exec_command", map[string]string{"cmd": fmt.Sprintf("%s --home %s room list", rig.Dshnode(s.t), s.Home)})
}

func sandboxedCommand(s scene) {
	o := s.alder.wait(s.room, s.mention(inSandbox(s.birch), model.Say("Blocked.")))
	contains(s.t, "the command's output", strings.Join(s.last(s.t, o.Message.Text).Results(), "\n"), sandboxAdvice)
}

func sandboxedCommandInATerminal(d desk) {
	contains(d.t, "the command's output", d.does(inSandbox(d.host)), sandboxAdvice)
}
