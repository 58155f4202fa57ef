package weave

import (
	"strings"

	golog "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/gologshim"
	"github.com/rs/zerolog"
	"go.uber.org/zap/zapcore"

	"dshnode/weave/p2p"
)

// RouteLogs sends libp2p's logs to log: its errors, or at trace level all of them. That setting
// belongs to the whole process, so a program calls it once, before New.
func RouteLogs(log zerolog.Logger) {
	if level := log.GetLevel(); level > zerolog.TraceLevel {
		log = log.Level(max(level, zerolog.ErrorLevel))
	}
	gologshim.SetDefaultHandler(zerolog.NewSlogHandler(log))
	// The DHT alone logs through go-log.
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{NameKey: "name", MessageKey: "message"})
	golog.SetPrimaryCore(zapcore.NewCore(encoder, zapcore.AddSync(errorWriter{log}), zapcore.ErrorLevel))
	p2p.HushQUIC()
}

type errorWriter struct{ log zerolog.Logger }

func (e errorWriter) Write(line []byte) (int, error) {
	e.log.Error().Msg(strings.TrimSpace(string(line)))
	return len(line), nil
}
