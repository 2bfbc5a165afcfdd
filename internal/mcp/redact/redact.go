// Package redact removes credentials from what a server sends back, however JSON, a URL or a page has escaped them.
package redact

import (
	"bytes"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// removed stands for a credential. It needs no escape in JSON, at any depth.
const removed = "[credential removed]"

// maxMatchBytes bounds how much is held back as the possible start of a credential.
const maxMatchBytes = 16 << 10

// pieceBytes bounds what is copied at once.
const pieceBytes = 32 << 10

// maxBackslashes is how many stand before a quotation mark in JSON that is nested in strings five deep.
const maxBackslashes = 32

// MinSecretPart is the length from which a part of a credential, or of a URL, is a secret by itself.
const MinSecretPart = 8

// A Pattern is a credential as it could come back.
type Pattern struct {
	// characters has no escapes, and no backslashes.
	characters string
	// jwtHeader says that the characters begin a JWT, and that the rest of it goes too.
	jwtHeader bool
}

// PatternsFor also covers a URL's and a page's escapes, and what follows a scheme as in "Token abc".
func PatternsFor(credential string) (patterns []Pattern) {
	bare := credential[strings.LastIndex(credential, " ")+1:]
	if len(bare) < MinSecretPart {
		bare = credential
	}
	spellings := []string{credential, bare, url.QueryEscape(bare), html.EscapeString(bare)}
	for i, spelling := range spellings {
		if characters := charactersOf(spelling); len(characters) > 0 && !slices.Contains(spellings[:i], spelling) {
			patterns = append(patterns, Pattern{characters: characters})
		}
	}
	return patterns
}

// PatternForKind matches every JWT with the same header, so also those of earlier requests and other callers.
func PatternForKind(jwt string) Pattern {
	header, _, _ := strings.Cut(jwt, ".")
	return Pattern{characters: charactersOf(header + "."), jwtHeader: true}
}

// Begins reports whether a text starts as the pattern does.
func (p Pattern) Begins(text string) bool { return strings.HasPrefix(text, p.characters) }

func charactersOf(text string) string {
	if !strings.Contains(text, `\`) && utf8.ValidString(text) {
		return text
	}
	var characters strings.Builder
	for rest := []byte(text); len(rest) > 0; {
		character, size := readCharacter(rest, true)
		if character != '\\' {
			characters.WriteRune(character)
		}
		rest = rest[size:]
	}
	return characters.String()
}

// readCharacter reads past JSON's escapes, however often they were applied (RFC 8259 §7).
// Its size is 0 if only more text can tell.
func readCharacter(text []byte, isLast bool) (character rune, size int) {
	for size < len(text) && size < maxBackslashes && text[size] == '\\' {
		size++
	}
	rest := text[size:]
	const escapeLength = len("u0000")
	if size > 0 && len(rest) > 0 && rest[0] == 'u' {
		digits := rest[1:min(len(rest), escapeLength)]
		code, err := strconv.ParseUint("0"+string(digits), 16, 16)
		if err == nil && len(rest) >= escapeLength {
			return rune(code), size + escapeLength
		}
		if err == nil && !isLast {
			return 0, 0
		}
	}
	switch {
	case !isLast && !utf8.FullRune(rest):
		return 0, 0
	case len(rest) == 0:
		return '\\', size
	}
	character, width := utf8.DecodeRune(rest)
	return character, size + width
}

// match returns how much of the text's start is the credential, or that only more text can tell.
func (p Pattern) match(text []byte, isLast bool) (length int, undecided bool) {
	for wanted := p.characters; len(wanted) > 0; {
		character, size := readCharacter(text[length:], isLast)
		next, width := utf8.DecodeRuneInString(wanted)
		switch {
		case size == 0:
			return 0, !isLast
		case character == next:
			wanted = wanted[width:]
		case character != '\\' || length == 0 || length > maxMatchBytes:
			return 0, false
		}
		length += size
	}
	for p.jwtHeader && length < maxMatchBytes {
		character, size := readCharacter(text[length:], isLast)
		if size == 0 && !isLast {
			return 0, true
		}
		isControl := size > 1 && !bytes.Contains(text[length:length+size], []byte(`\u`)) // Such as \n.
		if size == 0 || isControl || !isOfJWT(character) {
			break
		}
		length += size
	}
	return length, false
}

func isOfJWT(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '_' || c == '.'
}

// redact appends text to out without its credentials, and returns the end of it that could begin one.
func redact(out, text []byte, patterns []Pattern, isLast bool) (redacted, undecided []byte) {
	var begins [256]bool
	begins['\\'] = true
	for _, p := range patterns {
		begins[p.characters[0]] = true
	}
	copied := 0
scan:
	for at := 0; at < len(text); {
		if !begins[text[at]] {
			at++
			continue
		}
		for _, p := range patterns {
			length, isUndecided := p.match(text[at:], isLast)
			if isUndecided {
				return append(out, text[copied:at]...), text[at:]
			}
			if length > 0 {
				out = append(append(out, text[copied:at]...), removed...)
				at += length
				copied = at
				continue scan
			}
		}
		_, size := readCharacter(text[at:], true)
		at += size
	}
	return append(out, text[copied:]...), nil
}

// Text is a whole text without its credentials.
func Text(text string, patterns []Pattern) string {
	redacted, _ := redact(nil, []byte(text), patterns, true)
	return string(redacted)
}

// Remover returns a function that removes these credentials from a text, as they are removed from an answer.
func Remover(credentials ...string) func(text []byte) []byte {
	var patterns []Pattern
	for _, credential := range credentials {
		patterns = append(patterns, PatternsFor(credential)...)
	}
	return func(text []byte) []byte {
		redacted, _ := redact(nil, text, patterns, true)
		return redacted
	}
}

// A Writer removes the credentials that were sent for a request from its answer, as that arrives.
type Writer struct {
	http.ResponseWriter
	// Patterns is asked at each write, since more credentials may be sent meanwhile.
	Patterns func() []Pattern

	mu        sync.Mutex
	began     bool
	undecided []byte
	scratch   []byte
}

// Unwrap is for http.ResponseController.
func (r *Writer) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// WriteHeader removes them from the header too.
func (r *Writer) WriteHeader(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.redactHeader()
	r.ResponseWriter.WriteHeader(status)
}

func (r *Writer) redactHeader() {
	patterns := r.Patterns()
	if r.began || len(patterns) == 0 {
		return
	}
	r.began = true
	for _, values := range r.Header() {
		for i, value := range values {
			values[i] = Text(value, patterns)
		}
	}
}

func (r *Writer) Write(chunk []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	patterns := r.Patterns()
	if len(patterns) == 0 && len(r.undecided) == 0 {
		return r.ResponseWriter.Write(chunk)
	}
	r.redactHeader()
	for piece := range slices.Chunk(chunk, pieceBytes) {
		if len(r.undecided) > 0 {
			piece = append(r.undecided, piece...)
		}
		var undecided []byte
		r.scratch, undecided = redact(r.scratch[:0], piece, patterns, false)
		r.undecided = bytes.Clone(undecided)
		if _, err := r.ResponseWriter.Write(r.scratch); err != nil {
			return 0, err
		}
	}
	return len(chunk), nil
}

// Flush sends all that cannot begin a credential.
func (r *Writer) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.redactHeader()
	_ = http.NewResponseController(r.ResponseWriter).Flush() // The next write fails if this does.
}

// Finish writes what was held back, once the answer has ended.
func (r *Writer) Finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.redactHeader()
	if len(r.undecided) > 0 {
		last, _ := redact(nil, r.undecided, r.Patterns(), true)
		_, _ = r.ResponseWriter.Write(last) // Fails only when the answer has been ended.
	}
}
