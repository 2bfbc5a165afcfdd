package enforcer

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/authz/authz/internal/wire"
)

// Any other capability or extension may have methods of its own, which would be refused as unknown.
var (
	knownCapabilities = []string{
		"tools", "prompts", "resources", "completions", "logging", "tasks", "extensions",
		"events", // The earlier place of that extension, which some clients still read.
	}
	knownExtensions = []string{
		wire.AppsExtension, wire.TasksExtension, wire.SkillsExtension, wire.EventsExtension,
		"io.modelcontextprotocol/oauth-client-credentials", "io.modelcontextprotocol/enterprise-managed-authorization",
	}
)

// honoured returns those of a server's capabilities that a client can use through an enforcer.
func honoured(capabilities Object, isStateless bool) Object {
	kept := only(capabilities, knownCapabilities)
	kept.remove("tasks", "list") // It would show other callers' tasks.
	extensions := only(kept.Within("extensions"), knownExtensions)
	if isStateless {
		extensions[wire.DenialsExtension] = Encode(Object{})
	}
	if delete(kept, "extensions"); len(extensions) > 0 {
		kept["extensions"] = Encode(extensions)
	}
	return kept
}

func only(members Object, keys []string) Object {
	kept := Object{}
	maps.Copy(kept, members)
	maps.DeleteFunc(kept, func(key string, _ jsontext.Value) bool { return !slices.Contains(keys, key) })
	return kept
}

const skillMember = "skill"

// The faults of a skill.
const (
	errChangedSkill answerError = " has changed this skill since it was approved, or it is too large to pin. " +
		"An administrator can review it in the console."
	errChangedFile answerError = " sent a file of a skill that is not as it was approved, so it was withheld. " +
		"List the skills again. If that does not help, an administrator can review the change in the console."
)

// filterSkill has the one skill of a result decided as in a list.
func (r *relay) filterSkill(result Object) (changed bool, err error) {
	if result.hasOtherSpelling(skillMember) {
		return false, errUnreadable
	} else if !result.has(skillMember) {
		return false, nil
	}
	members, _ := ReadObject(result[skillMember], wire.SkillListing.NameKey)
	entry := listEntry{id: members.Text(wire.SkillListing.NameKey), definition: result[skillMember]}
	shown, err := r.decideEntries(wire.ListSkills, []listEntry{entry})
	if err == nil && shown[0] == nil {
		err = errChangedSkill
	}
	return true, err
}

// checkDigest holds the content of a skill's file to its pin (Skills, "Integrity and Verification").
func checkDigest(result Object, digest string) error {
	var contents []jsontext.Value
	if result.hasOtherSpelling("contents") ||
		result.has("contents") && strictjson.Unmarshal(result["contents"], &contents, asSent) != nil {
		return errUnreadable
	}
	matches := func(content []byte) bool { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) == digest }
	for _, raw := range contents {
		item, err := ReadObject(raw, "text", "blob")
		var text, blob string
		if item.has("text") {
			err = errors.Join(err, json.Unmarshal(item["text"], &text))
		}
		if item.has("blob") {
			err = errors.Join(err, json.Unmarshal(item["blob"], &blob))
		}
		decoded, notBase64 := base64.StdEncoding.DecodeString(blob)
		switch {
		case err != nil || notBase64 != nil:
			return errUnreadable
		case (text != "" || blob == "") && !matches([]byte(text)), blob != "" && !matches(decoded):
			return errChangedFile
		}
	}
	return nil
}

// withoutWebhook returns an event's entry with only the modes of delivery that pass through an enforcer.
// It is nil if there are none.
func withoutWebhook(entry Object) jsontext.Value {
	var modes []string
	if entry.hasOtherSpelling("delivery") || strictjson.Unmarshal(entry["delivery"], &modes) != nil {
		return nil
	}
	modes = slices.DeleteFunc(modes, func(mode string) bool { return !slices.Contains(wire.DeliveryModes, mode) })
	if len(modes) == 0 {
		return nil
	}
	entry["delivery"] = Encode(modes)
	return Encode(entry)
}

// isSubscribed reports whether an occurrence is of the event that this request was allowed.
func (r *relay) isSubscribed(occurrence jsontext.Value) bool {
	members, _ := ReadObject(occurrence, "name")
	return members.Text("name") == r.msg.about[0].ID
}

// filterOccurrences leaves in a poll's result only those of the event that was allowed.
func (r *relay) filterOccurrences(result Object) (changed bool, err error) {
	member := wire.EventListing.Member
	var occurrences []jsontext.Value
	if result.hasOtherSpelling(member) ||
		result.has(member) && strictjson.Unmarshal(result[member], &occurrences, asSent) != nil {
		return false, errUnreadable
	}
	all := len(occurrences)
	occurrences = slices.DeleteFunc(occurrences, func(one jsontext.Value) bool { return !r.isSubscribed(one) })
	if len(occurrences) < all {
		result[member] = Encode(occurrences)
	}
	return len(occurrences) < all, nil
}

// mayCarry keeps events to the stream that was allowed for them.
func (r *relay) mayCarry(method string, params jsontext.Value) bool {
	switch kind, isOfEvents := strings.CutPrefix(method, "notifications/events/"); {
	case !isOfEvents, kind == "list_changed":
		return true
	case r.msg.method != wire.StreamEvents:
		return false
	default:
		return kind != "event" || r.isSubscribed(params)
	}
}
