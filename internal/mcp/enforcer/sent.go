package enforcer

import (
	"slices"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/authz/authz/internal/mcp/redact"
)

// maxRecentPatterns is for one subject. Most credentials have one pattern.
const maxRecentPatterns = 8

// sentCredentials are those that one request has used, and the terms on which it may use more.
type sentCredentials struct {
	token  *verifiedToken
	recent recentPatterns

	mu        sync.Mutex
	version   string
	upstreams []string
	own       hiddenPatterns
}

// hiddenPatterns is a function for the reason that a secret is. It may be nil.
type hiddenPatterns func() []redact.Pattern

func (h hiddenPatterns) list() []redact.Pattern {
	if h == nil {
		return nil
	}
	return h()
}

// with keeps the last so many.
func (h hiddenPatterns) with(more []redact.Pattern, most int) hiddenPatterns {
	all := slices.DeleteFunc(slices.Clone(h.list()), func(p redact.Pattern) bool { return slices.Contains(more, p) })
	all = append(all, more...)
	all = all[max(len(all)-most, 0):]
	return func() []redact.Pattern { return all }
}

// recentPatterns are those of each subject's latest credentials, which a resumed stream or a task's result can repeat.
type recentPatterns interface {
	GetIfPresent(subject string) (hiddenPatterns, bool)
	Compute(subject string, compute func(hiddenPatterns, bool) (hiddenPatterns, otter.ComputeOp)) (hiddenPatterns, bool)
}

//go:noinline
func newRecentPatterns() recentPatterns {
	return otter.Must(&otter.Options[string, hiddenPatterns]{MaximumSize: maxCachedCredentials})
}

// setVersion takes a decision's word on which cached credentials still stand.
func (s *sentCredentials) setVersion(version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = version
}

func (s *sentCredentials) currentVersion() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// add is called before a credential is sent to an upstream.
func (s *sentCredentials) add(upstream string, held *credential) {
	patterns := []redact.Pattern{redact.PatternForKind(s.token.raw.reveal())}
	if !patterns[0].Begins(held.token.reveal()) { // It is no JWT of authz's.
		patterns = redact.PatternsFor(held.token.reveal())
	}
	s.hide(patterns...)
	s.recent.Compute(s.token.claims.Subject, func(before hiddenPatterns, _ bool) (hiddenPatterns, otter.ComputeOp) {
		return before.with(patterns, maxRecentPatterns), otter.WriteOp
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.upstreams, upstream) {
		s.upstreams = append(s.upstreams, upstream)
	}
}

func (s *sentCredentials) hide(patterns ...redact.Pattern) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own = s.own.with(patterns, len(s.own.list())+len(patterns))
}

func (s *sentCredentials) patterns() []redact.Pattern {
	recent, _ := s.recent.GetIfPresent(s.token.claims.Subject)
	s.mu.Lock()
	defer s.mu.Unlock()
	if recent == nil {
		return s.own.list()
	}
	return recent.with(s.own.list(), maxRecentPatterns+len(s.own.list()))()
}

func (s *sentCredentials) upstreamURLs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.upstreams)
}
