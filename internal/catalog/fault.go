package catalog

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/authz/authz/internal/wire"
)

// MaxFaults bounds how many faults are reported at once.
const MaxFaults = 200

// Fault is one thing that is wrong with an edit.
type Fault struct {
	// Object is nil for a fault outside any object.
	Object Object
	// Field is a path within the object, such as "access[0].server".
	Field string
	// Problem completes a sentence that begins with the field. Hint says how to fix it.
	Problem, Hint string
	// File and Line are set where the object came from a document.
	File string
	Line int

	// missing is the object that a broken reference names.
	missing Key
}

// Message names the object and the field, and states the problem.
func (f Fault) Message() string {
	message := strings.TrimSpace(f.Field + " " + f.Problem)
	if f.Object != nil {
		key := f.Object.Key()
		// A slip of indentation joins the next line, and its secret, to the name.
		if word, _, joined := strings.Cut(strings.TrimSpace(key.Name), " "); joined {
			key.Name = word + "…"
		}
		key.Name = clip(key.Name)
		message = key.String() + ": " + message
	}
	return message
}

// String is the whole fault, on one line.
func (f Fault) String() string {
	var place string
	if f.File != "" {
		place = f.File + ": "
	}
	if f.Line > 0 {
		place += "line " + strconv.Itoa(f.Line) + ": "
	}
	return strings.TrimSpace(place + f.Message() + ". " + f.Hint)
}

// InvalidError refuses an edit whole.
type InvalidError struct {
	Faults []Fault
	// Receipt is set once the refusal is recorded.
	Receipt string
}

func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Faults))
	for i, fault := range e.Faults {
		lines[i] = "\n  " + fault.String()
	}
	return e.Summary() + strings.Join(lines, "")
}

// Summary counts the faults.
func (e *InvalidError) Summary() string {
	switch n := len(e.Faults); {
	case n == 1:
		return "nothing was changed, because of 1 fault"
	case n >= MaxFaults:
		return fmt.Sprintf("nothing was changed, because of %d or more faults", MaxFaults)
	default:
		return fmt.Sprintf("nothing was changed, because of %d faults", n)
	}
}

// Suggest returns a hint that names the known word nearest to a wrong one, or
// else the fallback.
func Suggest(wrong string, known []string, fallback string) string {
	wrong = strings.ToLower(clip(wrong))
	nearest, best := "", len(wrong)/3+2
	for _, word := range known {
		if max(len(word)-len(wrong), len(wrong)-len(word)) >= best {
			continue
		}
		if distance := levenshtein.ComputeDistance(wrong, strings.ToLower(word)); distance < best {
			nearest, best = word, distance
		}
	}
	if nearest == "" {
		return fallback
	}
	return "Did you mean " + strconv.Quote(clip(nearest)) + "?"
}

func quote(text string) string { return strconv.Quote(clip(wire.Conceal(text))) }

func clip(text string) string {
	const most = 100
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}

func item(field string, i int) string { return field + "[" + strconv.Itoa(i) + "]" }
