package e2e

import (
	"context"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// patience ends a test that would hang. No test measures time by it.
	patience = time.Minute
	// The race detector otherwise sleeps for a second at every exit.
	raceOptions = "atexit_sleep_ms=0"
)

// env is the whole environment of a process: it inherits nothing.
type env map[string]string

func (e env) with(changes env) env {
	merged := env{}
	maps.Copy(merged, e)
	maps.Copy(merged, changes)
	return merged
}

// process is a running program. It is killed when the test ends.
type process struct {
	tb             testing.TB
	command        *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr output
	ended          chan struct{}
}

func authz(tb testing.TB, variables env, args ...string) *process {
	tb.Helper()
	return start(tb, "authz", variables, args...)
}

func start(tb testing.TB, program string, variables env, args ...string) *process {
	tb.Helper()
	return startAt(tb, filepath.Join(binDir, program), variables, args...)
}

func startAt(tb testing.TB, path string, variables env, args ...string) *process {
	tb.Helper()
	must(tb, readSources())
	p := &process{tb: tb, ended: make(chan struct{})}
	p.command = exec.CommandContext(context.WithoutCancel(tb.Context()), path, args...) //nolint:gosec // The tests chose it.
	p.command.Dir, p.command.Stdout, p.command.Stderr = tb.TempDir(), &p.stdout, &p.stderr
	for name, value := range variables.with(env{"GORACE": raceOptions}) {
		p.command.Env = append(p.command.Env, name+"="+value)
	}
	var err error
	p.stdin, err = p.command.StdinPipe()
	must(tb, err)
	must(tb, p.command.Start())
	go func() {
		defer close(p.ended)
		_ = p.command.Wait() // Tests read the status.
	}()
	tb.Cleanup(func() {
		_ = p.command.Process.Kill()
		<-p.ended
		if strings.Contains(p.stderr.String(), "DATA RACE") {
			tb.Error(p.stderr.String())
		}
	})
	return p
}

func (p *process) printed() string { return p.stdout.String() + p.stderr.String() }

// find waits for the process to print a match, and returns nil if it ends without one.
func (p *process) find(pattern *regexp.Regexp) []string {
	p.tb.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if match := pattern.FindStringSubmatch(p.printed()); match != nil {
			return match
		}
		select {
		case <-p.ended:
			return pattern.FindStringSubmatch(p.printed())
		case <-time.After(5 * time.Millisecond):
		}
	}
	p.tb.Fatalf("the process never printed %s:\n%s", pattern, p.printed())
	return nil
}

func (p *process) await(pattern *regexp.Regexp) []string {
	p.tb.Helper()
	match := p.find(pattern)
	if match == nil {
		p.tb.Fatalf("the process ended without printing %s:\n%s", pattern, p.printed())
	}
	return match
}

func (p *process) wait() *os.ProcessState {
	p.tb.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.tb.Fatalf("the process did not end:\n%s", p.printed())
	}
	return p.command.ProcessState
}

// succeeds waits for status 0, and returns the standard output.
func (p *process) succeeds() string {
	p.tb.Helper()
	if state := p.wait(); !state.Success() {
		p.tb.Fatalf("%v, want success:\n%s", state, p.printed())
	}
	return p.stdout.String()
}

// fails waits for status 1, with each phrase on standard error and nothing on standard output.
func (p *process) fails(phrases ...string) {
	p.tb.Helper()
	equal(p.tb, "exit status", p.wait().ExitCode(), 1)
	equal(p.tb, "standard output", p.stdout.String(), "")
	mentions(p.tb, p.stderr.String(), phrases...)
}

func (p *process) signal(signal os.Signal) {
	p.tb.Helper()
	if err := p.command.Process.Signal(signal); err != nil {
		p.tb.Fatalf("%v; it ended with %v:\n%s", err, p.wait(), p.printed())
	}
}

// stop requires a clean exit on SIGTERM.
func (p *process) stop() {
	p.tb.Helper()
	// A server waits five seconds for a connection that has yet to carry a request.
	client.CloseIdleConnections()
	p.signal(syscall.SIGTERM)
	p.succeeds()
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
