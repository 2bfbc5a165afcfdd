package wire

import (
	"context"
	"net/http"
	"regexp"
	"strings"
)

// Traceparent is the same name in an HTTP header and in MCP's _meta.
const Traceparent = "traceparent"

var traceparentForm = regexp.MustCompile(`^00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}$`)

// TraceparentIn returns a request's valid trace context, or "". The one in
// _meta comes first, since it describes the call and not its transport.
func TraceparentIn(inMeta string, header http.Header) string {
	if IsTraceparent(inMeta) {
		return inMeta
	}
	if values := header.Values(Traceparent); len(values) == 1 && IsTraceparent(values[0]) {
		return values[0]
	}
	return ""
}

// IsTraceparent follows W3C Trace Context §3.2.2, where neither ID may be all zeros.
func IsTraceparent(value string) bool {
	ids := traceparentForm.FindStringSubmatch(value)
	return ids != nil && strings.Trim(ids[1], "0") != "" && strings.Trim(ids[2], "0") != ""
}

type traceListenerKey struct{}

// WithTraceListener lets the gateway learn the traceparent that its guard finds in a message's body.
func WithTraceListener(ctx context.Context, listen func(traceparent string)) context.Context {
	return context.WithValue(ctx, traceListenerKey{}, listen)
}

// TellTrace calls the context's listener, if it has one.
func TellTrace(ctx context.Context, traceparent string) {
	if listen, ok := ctx.Value(traceListenerKey{}).(func(string)); ok {
		listen(traceparent)
	}
}
