package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/authz/authz/internal/wire"
)

var (
	errNotURL      = refusef("it is not an absolute URL")
	errLongURL     = refusef("it is longer than %d bytes", wire.MaxURLLength)
	errUserinfo    = refusef("it has a user name or password; remove them")
	errUnicodeHost = refusef("its host is not ASCII; write it in its xn-- form")
	errNotHTTPS    = refusef("it must use https; http is only for loopback, while the issuer is on loopback too")
	errRate        = refusef("too many requests have gone to this host; try again shortly")
	errNoAddress   = refusef("its host has no address")
	errNotPublic   = refusef("its host has no public address")
	errAddressForm = refusef("its address has a zone or is IPv4-mapped; use the plain address")
	errNotLoopback = refusef("localhost resolves to an address that is not loopback; use 127.0.0.1")
	errNotTLS      = refusef("the server does not speak TLS on this port")
	errBadAnswer   = refusef(
		"the answer is cut short, is not valid HTTP, or has over %d KiB of headers",
		maxHeaderBytes>>10,
	)
)

func tooSlow(limit time.Duration) error {
	return refusef("there was no complete answer within %s", limit)
}
func tooLarge(limit int) error { return refusef("the answer is larger than %d KiB", limit>>10) }

// Cause is why a request failed, fit to show: a network's own error may name our proxy or resolver.
func Cause(err error) string {
	if refusal, ok := errors.AsType[refusalError](err); ok {
		return refusal.Error()
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Error()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted"
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return "its host has no address"
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "nothing listens at its address"
	}
	return "its host could not be reached"
}

// StatusError is an answer whose status is not 200.
type StatusError struct {
	Status int
	// Location, unless empty, is where a redirect leads. It is set only for a server that an administrator named.
	Location string
}

func (e *StatusError) Error() string {
	if e.Location != "" {
		return fmt.Sprintf("it redirects to %s, and redirects are not followed; use the final URL", e.Location)
	}
	if isRedirect(e.Status) {
		return fmt.Sprintf("it answered %d, and redirects are not followed; use the final URL", e.Status)
	}
	return fmt.Sprintf("it answered %d, not 200", e.Status)
}

func isRedirect(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusBadRequest
}

// refusalError is a failure in our own words, which are safe to show.
type refusalError string

func (e refusalError) Error() string { return string(e) }

func refusef(format string, args ...any) error {
	return refusalError(fmt.Sprintf(format, args...))
}

// explain keeps only the causes that are safe to show. net/http quotes a
// malformed answer in its errors, and an answer can echo the query.
func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) { // The dial has a timer of its own.
		return tooSlow(timeLimit)
	}
	if refusal, ok := errors.AsType[refusalError](err); ok {
		return refusal
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; a private CA belongs in the system's roots or in SSL_CERT_FILE", certificate)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errNotTLS
	}
	if network, ok := errors.AsType[net.Error](err); ok {
		return network
	}
	return errBadAnswer
}
