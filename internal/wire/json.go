package wire

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// maxJSONDepth bounds the nesting of what a client sends a server.
const maxJSONDepth = 64

// smallObject is how many keys a set may have held to be cleared faster than a new one is made.
const smallObject = 64

// No error of CheckJSON repeats anything of its input.
var (
	ErrNotJSON      = errors.New("is not one JSON value in UTF-8 with each key once")
	ErrKeysAlike    = errors.New("has keys that differ only in case, or only after a NUL")
	ErrNestedDeeply = errors.New("is nested more than 64 deep")
)

// FoldKey is the same for keys that any parser might take for one. By way of upper case, "ſ" becomes "s".
func FoldKey(key string) string {
	if strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII }) {
		key = strings.ToUpper(key)
	}
	return strings.ToLower(key)
}

// LaxKey is a key as the least careful parser reads it, which also ends it at a NUL.
func LaxKey(key string) string {
	key, _, _ = strings.Cut(key, "\x00")
	return FoldKey(key)
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Decoder reads JSON in place. It must be given to Release.
func Decoder(value []byte, options ...jsontext.Options) *jsontext.Decoder {
	decoder, _ := decoders.Get().(*jsontext.Decoder)
	decoder.Reset(bytes.NewBuffer(value), options...)
	return decoder
}

// Release keeps a decoder for another use, unless its input was large: Reset frees none of the keys that it has seen.
func Release(decoder *jsontext.Decoder) {
	const mostBytes = 16 << 10
	if decoder.InputOffset()+int64(len(decoder.UnreadBuffer())) > mostBytes {
		return
	}
	decoder.Reset(http.NoBody)
	decoders.Put(decoder)
}

// CheckJSON accepts only a value that parsers agree on (RFC 8259 §4, RFC 7493 §2), at every depth.
func CheckJSON(value []byte) error { return checkJSON(value, false) }

// CheckArguments is CheckJSON for a tool's arguments. Whether their keys may differ only in case is for the tool's
// schema and contract to say.
func CheckArguments(value []byte) error { return checkJSON(value, true) }

// InPlaceOfArguments is what an enforcer asks about, if CheckArguments has refused a call's own: the error, as text.
// No question could carry them intact, and what is no object is never allowed.
func InPlaceOfArguments(refusal error) []byte { return []byte(strconv.Quote(refusal.Error())) }

func checkJSON(value []byte, mayDifferInCase bool) error {
	decoder := Decoder(value)
	defer Release(decoder)
	// Each set says of a lax key whether it was written with a NUL.
	var keys [maxJSONDepth + 1]map[string]bool
	for {
		within, count := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		depth := decoder.StackDepth()
		switch {
		case err != nil:
			return ErrNotJSON
		case depth > maxJSONDepth:
			return ErrNestedDeeply
		case token.Kind() == '{' && (keys[depth] == nil || len(keys[depth]) > smallObject):
			keys[depth] = map[string]bool{}
		case token.Kind() == '{':
			clear(keys[depth])
		case token.Kind() == '"' && within == '{' && count%2 == 0:
			key := token.String()
			lax, hasNUL := LaxKey(key), strings.Contains(key, "\x00")
			if hadNUL, isTaken := keys[depth][lax]; isTaken && (hadNUL || hasNUL || !mayDifferInCase) {
				return ErrKeysAlike
			}
			keys[depth][lax] = hasNUL
		case depth == 0:
			if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
				return ErrNotJSON
			}
			return nil
		}
	}
}
