package runner

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/authz/authz/internal/mcp/redact"
)

const (
	// maxMessageBytes is the most that the enforcer passes on.
	maxMessageBytes = 32 << 20
	// A line is searched for credentials whole, and then cut. One that is too long to search is not shown.
	maxSearchedBytes = 64 << 10
	maxLoggedBytes   = 4 << 10

	linesPerSecond, linesBurst = 20, 500
)

var errLongLine = errors.New("the line is too long")

// An output takes what a process prints to the log, without its credentials.
type output struct {
	log     *slog.Logger
	redact  func([]byte) []byte
	limiter *rate.Limiter
	dropped atomic.Int64
}

func newOutput(log *slog.Logger, secrets []string) *output {
	return &output{log: log, redact: redact.Remover(secrets...), limiter: rate.NewLimiter(linesPerSecond, linesBurst)}
}

// readMessages returns why there are no more.
func (o *output) readMessages(from io.Reader, receive func([]byte) bool) (cause string) {
	reader := bufio.NewReaderSize(from, maxSearchedBytes)
	for {
		line, err := readLine(reader, maxMessageBytes)
		if errors.Is(err, errLongLine) { // It may be any call's response, and that call would wait for ever.
			return "it wrote a line of more than 32 MiB"
		}
		if line = bytes.TrimPrefix(line, []byte("\uFEFF")); !receive(line) {
			o.print("stdout", line)
		}
		if err != nil {
			return "it exited, or closed its standard output"
		}
	}
}

func (o *output) readLog(from io.Reader) {
	reader := bufio.NewReaderSize(from, maxSearchedBytes)
	for {
		line, err := readLine(reader, maxSearchedBytes)
		o.print("stderr", line)
		for errors.Is(err, errLongLine) && !bytes.HasSuffix(line, []byte("\n")) {
			line, err = readLine(reader, maxSearchedBytes)
		}
		if err != nil && !errors.Is(err, errLongLine) {
			return
		}
	}
}

// readLine returns a line with its end, or errLongLine with more than the limit of it.
func readLine(reader *bufio.Reader, limit int) (line []byte, _ error) {
	for {
		piece, err := reader.ReadSlice('\n')
		line = append(line, piece...)
		if len(line) > limit {
			return line, errLongLine
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (o *output) print(source string, line []byte) {
	isTooLong := len(line) > maxSearchedBytes
	if line = bytes.TrimSpace(line); len(line) == 0 {
		return
	}
	if !o.limiter.Allow() {
		o.dropped.Add(1)
		return
	}
	o.reportDropped()
	text := "[a line of more than 64 KiB]"
	if !isTooLong {
		text = string(o.redact(line))
	}
	if len(text) > maxLoggedBytes {
		text = text[:maxLoggedBytes] + "…"
	}
	o.log.Info("a process printed", "source", source, "line", strings.ToValidUTF8(text, "\uFFFD"))
}

func (o *output) reportDropped() {
	if lines := o.dropped.Swap(0); lines > 0 {
		o.log.Warn("a process printed too fast for the log", "dropped_lines", lines)
	}
}
