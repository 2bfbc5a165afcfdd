package enforcer

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/wire"
)

// What we pass on as a trace, OpenTelemetry reads as the same one.
func FuzzTraceparent(f *testing.F) {
	const good = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for _, seed := range []string{good, good + "\n", strings.ToUpper(good), good[:36] + "0000000000000000-01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if wire.TraceparentIn(value, nil) == "" {
			return
		}
		// It refuses flags that it does not know, which we only carry.
		carrier := propagation.MapCarrier{wire.Traceparent: value[:len(value)-2] + "00"}
		span := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(t.Context(), carrier))
		assert.Equal(t, "the IDs", "00-"+span.TraceID().String()+"-"+span.SpanID().String(), value[:len(value)-3])
		assert.Equal(t, "valid", span.IsValid(), true)
	})
}

func FuzzMirroredHeader(f *testing.F) {
	for _, seed := range []string{"plain", " é\r\n", wire.EncodeHeader("é"), "=?base64?" + "!" + "?="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		encoded := wire.EncodeHeader(value)
		assert.Equal(t, "read back", wire.DecodeHeader(encoded), value)
		if strings.ContainsFunc(encoded, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("%q is unfit for a header", encoded)
		}
	})
}

func FuzzTiedHandle(f *testing.F) {
	for _, seed := range []string{"", "a.b", "\nsession", binder("ana").tie("task", "a")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, handle string) {
		tied := binder("ana").tie("session", handle)
		if opened, ok := binder("ana").open("session", tied); !ok || opened != handle {
			t.Errorf("%q opens as %q, %v", tied, opened, ok)
		}
		_, byAnother := binder("bo").open("session", tied)
		_, asAnother := binder("ana").open("task", tied)
		_, untied := binder("ana").open("session", handle)
		if byAnother || asAnother || untied {
			t.Errorf("%q opens for another caller: %t, as a task: %t, untied: %t", handle, byAnother, asAnother, untied)
		}
	})
}
