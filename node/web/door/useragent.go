package door

import "strings"

// mark is a word of a User-Agent, and what it gives away.
type mark struct{ word, name string }

// Most browsers claim to be several of those that follow them here.
var (
	programs = []mark{
		{"Edg", "Edge"}, {"OPR/", "Opera"}, {"SamsungBrowser/", "Samsung Internet"}, {"Firefox/", "Firefox"}, {"FxiOS/", "Firefox"},
		{"Chrome/", "Chrome"}, {"CriOS/", "Chrome"}, {"AppleWebKit/", "Safari"},
	}
	systems = []mark{
		{"iPhone", "iPhone"}, {"iPad", "iPad"}, {"Android", "Android"}, {"CrOS", "ChromeOS"}, {"Macintosh", "macOS"},
		{"Windows", "Windows"}, {"Linux", "Linux"},
	}
)

// nameOf helps a person to tell their browsers apart. No text of the browser's own is in the name.
func nameOf(userAgent string) string {
	first := func(marks []mark) string {
		for _, m := range marks {
			if strings.Contains(userAgent, m.word) {
				return m.name
			}
		}
		return ""
	}
	name := first(programs)
	if name == "" {
		name = "Browser"
	}
	if system := first(systems); system != "" {
		name += " (" + system + ")"
	}
	return name
}
