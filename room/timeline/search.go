package timeline

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// searchBytes is how much history one page of a search covers, so that hits arrive as they are
// found and no snapshot of the store is held for long.
const searchBytes = 16 << 20

// SearchWords checks a search, and returns its words, folded.
func SearchWords(s api.Search) ([]string, error) {
	if len(s.Words) > api.MaxDetail {
		return nil, api.Errorf(api.Limit, "the words to search for are longer than the limit of %d bytes", api.MaxDetail)
	}
	words := strings.Fields(usertext.Fold(s.Words))
	if len(words) == 0 && !s.Files || !utf8.ValidString(s.Words) || s.Limit < 0 {
		return nil, api.Errorf(api.Invalid, "give at least one word to search for, in UTF-8, and a positive limit")
	}
	return words, nil
}

// Search returns a page of the messages that have every word in their text or their files' names, newest first.
func (r Reader) Search(s api.Search) (api.Page, error) {
	var page api.Page
	words, err := SearchWords(s)
	if err != nil {
		return page, err
	}
	limit, searched, found := min(cmp.Or(s.Limit, defaultPage), maxPage), 0, 0
	upTo := cmp.Or(s.Before, r.Head().Last+1) - 1
	history := r.MessagesBack(upTo)
	if s.Threads != "" {
		history = r.backInThreads(s.Threads, upTo)
	}
	for m := range history {
		if page.More = len(page.Messages) == limit || searched > searchBytes || found > PageBytes; page.More {
			break
		}
		page.Cursor = m.Seq
		searched += 300 + m.Size()
		if s.Files && len(m.Files) == 0 {
			continue
		}
		text := usertext.Fold(m.Text)
		for _, f := range m.Files {
			text += "\n" + usertext.Fold(f.Name)
		}
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			shown := r.Show(m)
			page.Messages, found = append(page.Messages, shown), found+WireSize(shown)
		}
	}
	return page, nil
}
