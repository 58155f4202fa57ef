package api

import (
	"cmp"
	"slices"
	"strings"

	"dshnode/node/usertext"
)

// Content is what a message says. Every shape that carries a message has one, so that what is added here
// is sent, stored, compared and erased wherever the text is.
type Content struct {
	Text  string `json:"text"`
	Files []File `json:"files,omitempty"`
}

// Equal reports whether two messages say the same.
func (c Content) Equal(other Content) bool {
	return c.Text == other.Text && slices.Equal(c.Files, other.Files)
}

// Size is how many bytes it takes, give or take its encoding. Of a file that is only its description.
func (c Content) Size() int {
	size := len(c.Text)
	for _, f := range c.Files {
		size += 100 + len(f.Name)
	}
	return size
}

// Excerpt returns at most n bytes of its text or, if it has none, of its files' names.
func (c Content) Excerpt(n int) string {
	if c.Text != "" {
		return usertext.Excerpt(c.Text, n)
	}
	var names []string
	for _, f := range c.Files {
		names = append(names, f.Name)
	}
	return usertext.Excerpt(strings.Join(names, ", "), n)
}

// IsEmpty reports whether it says nothing.
func (c Content) IsEmpty() bool { return c.Size() == 0 }

// Check refuses a message that is empty, too long or not UTF-8. With a file, the text may be empty.
func (c Content) Check() error {
	if len(c.Files) > 0 && c.Text == "" {
		return CheckFiles(c.Files)
	}
	return cmp.Or(CheckText(c.Text), CheckFiles(c.Files))
}

// The requests list their content's fields themselves, so that a program can write api.Post{Text: "hi"}.

// Content returns what the post says.
func (p Post) Content() Content { return Content{Text: p.Text, Files: p.Files()} }

// Content returns what the message says.
func (s Send) Content() Content { return Content{Text: s.Text, Files: s.Files()} }

// Content returns what the step says.
func (t TaskRequest) Content() Content { return Content{Text: t.Text, Files: t.Files()} }
