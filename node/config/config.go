// Package config reads config.yaml. An error names the key and its line, and no key is ever ignored.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"go.yaml.in/yaml/v4"

	"dshnode/engine"
	"dshnode/node/api"
	"dshnode/node/files"
)

// Config is config.yaml, over the defaults.
type Config struct {
	ApprovalTTL time.Duration
	Notify      []string
	UserServers []engine.UserServer

	PostAnswers        bool
	RecentMessages     int
	DedupeCapacity     int
	MaxMessagesPerRead int
	MaxTurns           int
	SilenceTimeout     time.Duration
	IdleTimeout        time.Duration

	CacheSize   int
	DeliveryTTL time.Duration
	WakeBudget  int

	Files files.Limits

	PageOrigins []string

	MDNS, DHT       bool
	PortMapping     bool
	PublicAddresses []string

	SwitchEnabled  bool
	DefaultEngine  string
	EngineByPreset map[string]string
	engines        map[string]value // each engine reads its own
	engineChoices  []value          // the values that name an engine
}

func defaults() Config {
	return Config{
		ApprovalTTL:        24 * time.Hour,
		PostAnswers:        true,
		RecentMessages:     1000,
		DedupeCapacity:     10_000,
		MaxMessagesPerRead: 100,
		MaxTurns:           8,
		SilenceTimeout:     30 * time.Minute,
		IdleTimeout:        10 * time.Minute,
		CacheSize:          500,
		DeliveryTTL:        168 * time.Hour,
		WakeBudget:         50,
		Files:              files.DefaultLimits(),
		MDNS:               true,
		DHT:                true,
		SwitchEnabled:      true,
		DefaultEngine:      "deepseek",
	}
}

// schema is every key of the file, and where its value goes.
func (c *Config) schema() setting {
	return section(map[string]setting{
		"approvalTTL": duration(&c.ApprovalTTL),
		"notify":      command(&c.Notify),
		"mcpServers":  userServers(&c.UserServers),
		"bridge": section(map[string]setting{
			"postAnswers":        flag(&c.PostAnswers),
			"recentMessages":     count(&c.RecentMessages),
			"dedupeCapacity":     count(&c.DedupeCapacity),
			"maxMessagesPerRead": count(&c.MaxMessagesPerRead),
			"maxTurns":           count(&c.MaxTurns),
			"silenceTimeout":     duration(&c.SilenceTimeout),
			"idleTimeout":        duration(&c.IdleTimeout),
		}),
		"room": section(map[string]setting{
			"cacheSize":   count(&c.CacheSize),
			"deliveryTTL": duration(&c.DeliveryTTL),
			"wakeBudget":  count(&c.WakeBudget),
		}),
		"files": section(map[string]setting{
			"maxSize":    size(&c.Files.FileSize),
			"perMessage": countUpTo(&c.Files.PerMessage, api.MaxFiles),
			"perPeer":    size(&c.Files.PerPeer),
			"cacheSize":  size(&c.Files.Cache),
		}),
		"page": section(map[string]setting{
			"origins": origins(&c.PageOrigins),
		}),
		"network": section(map[string]setting{
			"mdns":            flag(&c.MDNS),
			"dht":             flag(&c.DHT),
			"portMapping":     flag(&c.PortMapping),
			"publicAddresses": addresses(&c.PublicAddresses),
		}),
		"engineSwitch": section(map[string]setting{
			"enabled":        flag(&c.SwitchEnabled),
			"defaultEngine":  c.engineID(&c.DefaultEngine),
			"engineByPreset": table(&c.EngineByPreset, c.engineID),
			"engines":        table(&c.engines, unread),
		}),
	})
}

// Load reads the file at path, which need not exist.
func Load(path string) (Config, error) {
	raw, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Config{}, api.Errorf(api.Invalid, "the settings can't be read: %v", err)
	}
	c := defaults()
	if err := c.parse(raw); err != nil {
		return Config{}, api.Errorf(api.Invalid, "%s: %v", path, err)
	}
	return c, nil
}

func (c *Config) parse(raw []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(raw))
	for seen := false; ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%w; look on that line and the one before for a tab, a no-break space, a stray ``` or a missing quote", err)
		}
		root := value{Node: document.Content[0], line: document.Content[0].Line}
		if root.isEmpty() {
			continue
		}
		if seen {
			return fmt.Errorf("line %d: a second document starts here; remove the --- before it", root.line)
		}
		if err := c.schema()(root); err != nil {
			return err
		}
		seen = true
	}
}
