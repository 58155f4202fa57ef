package weave

import (
	"os"

	"github.com/libp2p/go-libp2p/gologshim"
	"github.com/rs/zerolog"
)

// RouteLogs sends libp2p's logs to log: its errors, or at trace level all of them. That setting
// belongs to the whole process, so a program calls it once, before New.
func RouteLogs(log zerolog.Logger) {
	if level := log.GetLevel(); level > zerolog.TraceLevel {
		log = log.Level(max(level, zerolog.ErrorLevel))
	}
	gologshim.SetDefaultHandler(zerolog.NewSlogHandler(log))
	// quic-go has no other way to keep its note about small UDP buffers off standard error.
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
}
