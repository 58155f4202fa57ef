package timeline

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/store"
	"dshnode/testnet/must"
)

// A field that is added to api.Content fails this until the digest covers it.
func TestEveryFieldOfContentIsHashedAndStored(t *testing.T) {
	for field := range reflect.TypeFor[api.Content]().Fields() {
		m := Message{Salt: newSalt()}
		fill(t, reflect.ValueOf(&m.Content).Elem().FieldByIndex(field.Index))
		if bytes.Equal(digest(m.Salt, m.Content), digest(m.Salt, api.Content{})) {
			t.Errorf("the digest leaves out %s", field.Name)
		}
		var stored messageRow
		must.OK(t, stored.UnmarshalBinary(must.Get(messageRow{m}.MarshalBinary())(t)))
		if !reflect.DeepEqual(stored.Content, m.Content) {
			t.Errorf("a stored message loses %s", field.Name)
		}
	}
}

func TestTheDigestCoversEachFilesNameSizeAndBytes(t *testing.T) {
	salt, first := newSalt(), api.File{Name: "first", Size: 1, SHA256: "aa"}
	of := func(f api.File) []byte { return digest(salt, api.Content{Files: []api.File{first, f}}) }
	for _, changed := range []api.File{{Name: "b", Size: 1, SHA256: "aa"}, {Name: "a", Size: 2, SHA256: "aa"}, {Name: "a", Size: 1, SHA256: "bb"}} {
		if bytes.Equal(of(changed), of(api.File{Name: "a", Size: 1, SHA256: "aa"})) {
			t.Errorf("%+v passes for another file", changed)
		}
	}
}

// fill gives v a value other than zero.
func fill(t *testing.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	default:
		t.Fatalf("this test can't yet fill a %s", v.Type())
	}
}

func TestAnEventHasATextFieldOnlyIfItSaysSomething(t *testing.T) {
	const start = `{"seq":1,"at":0,"kind":"message","data":null,"hash":null`
	for want, e := range map[string]erasable{
		start + `}`:                           newErasable(api.Content{}, nil),
		start + `,"salt":"AQ=="}`:             newErasable(api.Content{}, []byte{1}),
		start + `,"text":"hi","salt":"AQ=="}`: newErasable(api.Content{Text: "hi"}, []byte{1}),
	} {
		ev := Event{Seq: 1, Kind: kindMessage, erasable: e}
		if got := must.Get(json.Marshal(ev))(t); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
		flat := struct {
			Seq  uint64 `json:"seq"`
			At   int64  `json:"at"`
			Kind Kind   `json:"kind"`
			Data []byte `json:"data"`
			Hash []byte `json:"hash"`
			Text string `json:"text,omitempty"`
			Salt []byte `json:"salt,omitempty"`
		}{Seq: 1, Kind: kindMessage, Text: e.content().Text, Salt: e.Salt}
		stored := must.Get(store.Encode(ev))(t)
		var back Event
		must.OK(t, store.Decode(stored, &back))
		if !bytes.Equal(stored, must.Get(store.Encode(flat))(t)) || !reflect.DeepEqual(back, ev) {
			t.Errorf("%s is stored as %x, and comes back as %+v", want, stored, back)
		}
	}
}
