package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"dshnode/node/api"
	"dshnode/node/files"
	"dshnode/node/home"
	"dshnode/testnet/must"
)

const everyKey = `# Every key, and none at its default.
approvalTTL: 1h30m
notify: [notify-send, "新 消息", -t, 5]
bridge:
  postAnswers: false
  recentMessages: 1
  dedupeCapacity: 20_000
  maxMessagesPerRead: 010
  maxTurns: "4"
  silenceTimeout: &short 90s
  idleTimeout: 2m
room:
  cacheSize: 5 # few
  deliveryTTL: *short
  wakeBudget: 6
files:
  maxSize: 1.5GiB
  perMessage: 200
  perPeer: 500 MB
  cacheSize: 1_000
page:
  origins: [HTTPS://Alder.Example.com:443/, "https://alder.example.com", https://例え.test:8443]
network:
  mdns: false
  dht: false
  portMapping: true
  publicAddresses: [203.0.113.7:4100, " [2001:DB8::7]：4100"]
engineSwitch:
  enabled: false
  defaultEngine: codex
  engineByPreset:
    research: claude-code
  engines:
    codex: {anything: [1, two]}
`

func configOf(t *testing.T, text string) (Config, error) {
	path := filepath.Join(t.TempDir(), home.ConfigFile)
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	c, err := Load(path)
	c.engines, c.engineChoices = nil, nil // they hold places in the file; engines_test.go covers them
	return c, err
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	want := Config{
		ApprovalTTL: 90 * time.Minute, Notify: []string{"notify-send", "新 消息", "-t", "5"},
		RecentMessages: 1, DedupeCapacity: 20000, MaxMessagesPerRead: 10, MaxTurns: 4, SilenceTimeout: 90 * time.Second,
		IdleTimeout: 2 * time.Minute,
		CacheSize:   5, DeliveryTTL: 90 * time.Second, WakeBudget: 6,
		Files:       files.Limits{FileSize: 3 << 29, PerMessage: 200, PerPeer: 500e6, Cache: 1000},
		PortMapping: true, PublicAddresses: []string{"203.0.113.7:4100", "[2001:db8::7]:4100"},
		PageOrigins:   []string{"https://alder.example.com", "https://xn--r8jz45g.test:8443"},
		DefaultEngine: "codex", EngineByPreset: map[string]string{"research": "claude-code"},
	}
	for name, text := range map[string]string{
		"plain":         everyKey,
		"BOM":           "\uFEFF" + everyKey,
		"CRLF":          strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(everyKey, "\n", "\r"),
		"UTF-16":        must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey))(t),
		"no last break": strings.TrimSpace(everyKey),
		"markers":       "---\n" + everyKey + "---\n",
	} {
		if got, err := configOf(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestConfigDefaults(t *testing.T) {
	manual := must.Get(os.ReadFile("../../docs/reference/configuration.md"))(t)
	documented := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)[1]
	for _, text := range []string{"", "\uFEFF", "\r\n", "# nothing yet", "---\n", "{}", "notify:\nroom:\n  # cacheSize: 9\n", string(documented)} {
		got, err := configOf(t, text)
		if len(got.Notify) == 0 {
			got.Notify = nil
		}
		if err != nil || !reflect.DeepEqual(got, defaults()) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestConfigErrorsNameTheKeyAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n\nrooms: {}": `line 3: unknown key "rooms"; the keys here are approvalTTL, bridge,`,
		"\uFEFF# c\r\nroom:\r\n  cachesize: 1\r\n":    `line 3: unknown key "room.cachesize"`,
		"room:\n  cacheSize: many":                    "line 2: room.cacheSize must be a whole number",
		"room:\n  cacheSize: 1.5":                     "line 2: room.cacheSize must be",
		"room:\n  cacheSize: 99999999999999999999":    "line 2: room.cacheSize must be",
		"room:\n  wakeBudget: 0":                      "line 2: room.wakeBudget must be",
		"room:\n  wakeBudget:":                        "but is empty",
		"bridge:\n  maxTurns: [1]":                    "but is a list",
		"room:\n  deliveryTTL: 7d":                    "line 2: room.deliveryTTL must be a time",
		"files:\n  maxSize: big":                      "line 2: files.maxSize must be a size",
		"files:\n  perPeer: 1,5 GB":                   "line 2: files.perPeer must be a size",
		"files:\n  cacheSize: -1MB":                   "line 2: files.cacheSize must be a size",
		"files:\n  perMessage: 201":                   "from 1 to 200",
		"approvalTTL: 24":                             "line 1: approvalTTL must be",
		"approvalTTL: -1h":                            "line 1: approvalTTL must be",
		"notify: say hello":                           "line 1: notify must be a list",
		"notify: [say, null]":                         "line 1: notify must be a list",
		"notify: ['']":                                "line 1: notify must be a list",
		"network:\n  publicAddresses: 192.0.2.1:1":    "line 2: network.publicAddresses must be a list",
		"network:\n  publicAddresses:\n  - 192.0.2.1": "line 3: each of network.publicAddresses must be an IP",
		"network: {publicAddresses: [0.0.0.0:4100]}":  "line 1: each of network.publicAddresses must be an IP",
		"page:\n  origins: https://a.test":            "line 2: page.origins must be a list",
		"page:\n  origins: [[]]":                      "line 2: each of page.origins must be an HTTPS address",
		"page:\n  origins:\n  - http://a.test":        `line 3: in page.origins, "http://a.test" does not start with https://`,
		"bridge: 3":                                   "line 1: bridge must be a set",
		"- room":                                      "line 1: the file must be a set",
		"engineSwitch:\n  enabled: maybe":             "line 2: engineSwitch.enabled must be true or false",
		"engineSwitch:\n  defaultEngine: ~":           "line 2: engineSwitch.defaultEngine must be",
		"engineSwitch:\n  engineByPreset:\n    a: []": "line 3: engineSwitch.engineByPreset.a must be",
		"room: {}\nroom: {}":                          "line 2: room is already set on line 1",
		"room: {}\n---\nbridge: {}":                   "line 3: a second document",
		"room:\n\tcacheSize: 1":                       "for a tab",
	} {
		t.Run(text, func(t *testing.T) { wantInvalid(t, errOf(configOf(t, text)), home.ConfigFile, want) })
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("approvalTTL: 1h\nnotify: [a, b]\nroom: &r {cacheSize: 1_0}\nnetwork:\n  mdns: no\n  publicAddresses: ['[::1]:1']\n")
	f.Add("\uFEFF---\nengineSwitch:\n  engineByPreset: {a: &b c, d: *b}\n  engines: &e {x: *e}\n...\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		c := defaults()
		if c.parse([]byte(text)) != nil {
			return
		}
		counts := min(c.RecentMessages, c.DedupeCapacity, c.MaxMessagesPerRead, c.MaxTurns, c.CacheSize, c.WakeBudget)
		times := min(c.ApprovalTTL, c.SilenceTimeout, c.IdleTimeout, c.DeliveryTTL)
		if counts < 1 || times <= 0 || c.DefaultEngine == "" || len(c.Notify) > 0 && c.Notify[0] == "" ||
			slices.ContainsFunc(c.PublicAddresses, func(at string) bool { return errOf(netip.ParseAddrPort(at)) != nil }) {
			t.Fatalf("%q was taken as %+v", text, c)
		}
	})
}

func errOf[T any](_ T, err error) error { return err }

func wantInvalid(t *testing.T, err error, parts ...string) {
	t.Helper()
	if api.CodeOf(err) != api.Invalid || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got %v, want it invalid with %q", err, parts)
	}
}
