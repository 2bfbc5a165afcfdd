package redact

import (
	"encoding/json"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/authz/authz/internal/test/assert"
)

func redactInPieces(credential, text string, size int) string {
	out := httptest.NewRecorder()
	r := &Writer{ResponseWriter: out, Patterns: func() []Pattern { return PatternsFor(credential) }}
	for piece := range slices.Chunk([]byte(text), size) {
		_, _ = r.Write(piece)
	}
	r.Finish()
	return out.Body.String()
}

func FuzzRedact(f *testing.F) {
	f.Add(`a\`, `b\u12`, uint8(1), uint8(2))
	f.Add("é\n", `"`, uint8(3), uint8(4))
	f.Add("k3y/k3y", "", uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, before, after string, size, depth uint8) {
		const credential = `k3y/"é<\0123456789`
		if len(before)+len(after) > 1000 || strings.Contains(before+after, "0123456789") {
			t.Skip()
		}
		clean, text := before+" "+after, before+" "+credential+" "+after
		for range 1 + depth%4 {
			clean = string(assert.Must(json.Marshal(clean)))
			text = string(assert.Must(json.Marshal(text)))
		}
		assert.Equal(t, "text without it", redactInPieces(credential, clean, int(size)+1), clean)
		redacted := redactInPieces(credential, text, int(size)+1)
		if !json.Valid([]byte(redacted)) || strings.Contains(redacted, "0123456789") {
			t.Errorf("%s became %s", text, redacted)
		}
	})
}
