package inspect

import (
	"encoding/json"
	"time"

	"github.com/authz/authz/internal/mcp/schema"
)

// schemasTime is for reading all of a report's schemas. None is begun after it.
const schemasTime = 3 * time.Second

// noteUncallable reads each tool's schema as a call would, and names those that no call could pass.
func (r *Report) noteUncallable() {
	began, unread := time.Now(), 0
	faultIn := func(definition json.RawMessage) *schema.UnusableError {
		if time.Since(began) > schemasTime {
			unread++
			return nil
		}
		_, fault := schema.Read(definition)
		return fault
	}
	for i := range r.Tools {
		tool := &r.Tools[i]
		if tool.Uncallable = faultIn(tool.Definition); tool.Uncallable != nil {
			r.note("Tool %s cannot be called: its %s. Ask its author to correct that.",
				Quote(tool.Name), tool.Uncallable.Cause())
		}
		for j := range tool.Forms {
			form := &tool.Forms[j]
			if form.Uncallable = faultIn(form.Definition); form.Uncallable != nil && tool.Uncallable == nil {
				r.note(
					"Tool %s cannot be called by some clients: in their form, its %s. Ask its author to correct that.",
					Quote(tool.Name),
					form.Uncallable.Cause(),
				)
			}
		}
	}
	if unread > 0 {
		r.note("There was no time to read the last %d of its schemas, so it is not known if they can be used.", unread)
	}
}
