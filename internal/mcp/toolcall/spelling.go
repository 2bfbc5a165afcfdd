package toolcall

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/condition"
	"github.com/authz/authz/internal/mcp/schema"
	"github.com/authz/authz/internal/wire"
)

var errKeysAlike = errors.New("keys differ only in case, where a condition of its contract may read them")

// checkContractKeys refuses keys of which a contract would read one, and a server that ignores case another.
func checkContractKeys(tool *catalog.CompiledTool, input *schema.Input, arguments map[string]any) error {
	for _, when := range []*condition.Condition{tool.Condition, tool.ApprovalCondition} {
		if when == nil {
			continue
		}
		reading := keyReading{input: input, named: spellingsOf(when.Keys.Nested)}
		if err := reading.check(when.Args, nil, arguments); err != nil {
			return err
		}
	}
	if tool.IdempotencyKey == "" && len(tool.LogArgs) == 0 {
		return nil
	}
	sent := spellingsOf(slices.Collect(maps.Keys(arguments)))
	for _, name := range append(slices.Clip(tool.LogArgs), tool.IdempotencyKey) {
		if keys := sent[wire.LaxKey(name)]; len(keys) > 1 && !input.Declares(nil, keys...) {
			return errOtherCase(name)
		}
	}
	return nil
}

func errOtherCase(name string) error { return fmt.Errorf("%s is spelt in another case", name) }

// spellings are keys, by what a lax parser makes of them.
type spellings map[string][]string

func spellingsOf(keys []string) spellings {
	all := spellings{}
	for _, key := range keys {
		lax := wire.LaxKey(key)
		all[lax] = append(all[lax], key)
	}
	return all
}

// A keyReading checks the arguments that one condition reads.
type keyReading struct {
	input *schema.Input
	// named are the keys that the condition names of anything but args itself, such as a loop's variable.
	named spellings
}

// check takes the value at a path that the condition names.
func (r keyReading) check(use *condition.Use, path []string, value any) error {
	if use.Whole {
		if err := r.checkWithin(value); err != nil {
			return err
		}
	}
	members, _ := value.(map[string]any)
	if len(use.Members) == 0 || len(members) == 0 {
		return nil
	}
	read := spellingsOf(slices.Collect(maps.Keys(use.Members)))
	sent := spellings{}
	for key := range members {
		lax := wire.LaxKey(key)
		if read[lax] == nil {
			continue
		}
		// Two spellings pass only where the condition and the server both tell them apart.
		sent[lax] = append(sent[lax], key)
		if use.Members[key] == nil || len(sent[lax]) > 1 && !r.input.Declares(path, sent[lax]...) {
			return errOtherCase(slices.Min(read[lax]))
		}
		if err := r.check(use.Members[key], append(slices.Clip(path), key), members[key]); err != nil {
			return err
		}
	}
	return nil
}

// checkWithin takes a value of which the condition may read any part.
func (r keyReading) checkWithin(value any) error {
	switch value := value.(type) {
	case map[string]any:
		seen := make(map[string]bool, len(value))
		for key, member := range value {
			lax := wire.LaxKey(key)
			if names := r.named[lax]; names != nil && !slices.Contains(names, key) {
				return errOtherCase(names[0])
			}
			if seen[lax] {
				return errKeysAlike
			}
			seen[lax] = true
			if err := r.checkWithin(member); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range value {
			if err := r.checkWithin(item); err != nil {
				return err
			}
		}
	}
	return nil
}
