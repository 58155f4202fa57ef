package web

import (
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	tags "golang.org/x/text/language"

	"dshnode/node/api"
)

const (
	languageCookie = "dshnode-language"
	english        = "en"
	chinese        = "zh-Hans"
)

// language is one catalogue, and the templates that speak it.
type language struct {
	Tag       string
	words     map[string]string
	phrases   []phrasebook // applied in turn to what the node says
	templates *template.Template
}

// loadLanguages panics on a fault in the embedded files, which any test of a view would meet.
func loadLanguages() map[string]*language {
	all, plain := map[string]*language{}, newPhrasebook(catalogue("said."+english))
	for _, tag := range []string{english, chinese} {
		l := &language{Tag: tag, words: catalogue(tag), phrases: []phrasebook{plain}}
		if tag != english {
			l.phrases = append(l.phrases, newPhrasebook(catalogue("said."+tag)))
		}
		l.templates = template.Must(template.New("").Funcs(helpers()).Funcs(template.FuncMap{
			"t": l.say, "word": l.word, "said": l.said, "sender": l.sender, "sentence": l.sentence, "day": l.day, "moment": l.moment,
		}).ParseFS(files, "templates/*.html"))
		all[tag] = l
	}
	return all
}

func catalogue(name string) (words map[string]string) {
	raw, err := files.ReadFile("words/" + name + ".json")
	if err == nil {
		err = json.Unmarshal(raw, &words)
	}
	if err != nil {
		panic(err)
	}
	return words
}

// chooseLanguage takes the switch's choice or else the first of the browser's languages that we have.
func chooseLanguage(r *http.Request) string {
	if c, err := r.Cookie(languageCookie); err == nil && (c.Value == english || c.Value == chinese) {
		return c.Value
	}
	wanted, _, _ := tags.ParseAcceptLanguage(r.Header.Get("Accept-Language")) // a bad header wants nothing
	for _, tag := range wanted {
		switch base, _ := tag.Base(); base.String() {
		case "zh":
			return chinese
		case english:
			return english
		}
	}
	return english
}

func (l *language) say(key string, args ...any) string {
	if len(args) == 0 {
		return l.words[key]
	}
	return fmt.Sprintf(l.words[key], args...)
}

// word translates a value that the node gave, such as a state. One that the catalogue lacks may come
// from a newer peer, and is shown as it is.
func (l *language) word(group string, value any) string {
	plain := fmt.Sprint(value)
	if word, ok := l.words[group+"."+plain]; ok {
		return word
	}
	return plain
}

// said returns a reason or an error of the node's as this page's reader should have it: without advice to
// type what a button does, and in their language.
func (l *language) said(text any) string {
	words := fmt.Sprint(text)
	for _, book := range l.phrases {
		words = book.reword(words)
	}
	return words
}

// sender returns the label of a transcript's message. Only a guest's has words of the node's own.
func (l *language) sender(label string) string {
	if alias, guest := strings.CutPrefix(label, api.GuestLabel); guest {
		return l.say("session.guest", alias)
	}
	return label
}

func (l *language) day(t time.Time) string    { return t.Format(l.words["layout.day"]) }
func (l *language) moment(t time.Time) string { return t.Format(l.words["layout.moment"]) }

// sentence is said for words that stand alone, and so begin with a capital.
func (l *language) sentence(text string) string {
	text = l.said(text)
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}
