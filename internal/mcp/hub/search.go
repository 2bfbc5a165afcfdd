package hub

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/wire"
)

// Neither name has a separator, so neither is a server's tool.
const (
	searchTools, callFound = "search_tools", "call_tool"

	usualFound, maxFound, maxWords = 10, 50, 20
)

// entryList stands for all tools, for a person who has chosen it.
const entryList = `[{"name":"search_tools","title":"Search tools",` +
	`"description":"Finds the tools of the user's company that they may use, with their input schemas. ` +
	`Search before you say that something cannot be done, and then run a tool with call_tool.",` +
	`"inputSchema":{"type":"object","properties":{` +
	`"query":{"type":"string",` +
	`"description":"Words for the task, a tool or a server. Leave it empty to see the servers."},` +
	`"limit":{"type":"integer","minimum":1,"maximum":50,"description":"The default is 10."}}},` +
	`"annotations":{"readOnlyHint":true,"openWorldHint":false}},` +
	`{"name":"call_tool","title":"Call a tool","description":"Runs a tool that search_tools has found.",` +
	`"inputSchema":{"type":"object","required":["name"],"properties":{` +
	`"name":{"type":"string","description":"The tool's name, as SERVER__TOOL."},` +
	`"arguments":{"type":"object","description":"As the tool's input schema describes them.",` +
	`"additionalProperties":true}}}}]`

// unwrapCall makes the params of call_tool those of the tool that it names.
func unwrapCall(params object) error {
	wrapped, err := enforcer.ReadObject(params["arguments"], "name", "arguments")
	if err != nil || wrapped.Text("name") == "" {
		return &serverError{
			text: "Give call_tool the tool's name, and its arguments as one JSON object with each key once.",
		}
	}
	params["name"] = wrapped["name"]
	if delete(params, "arguments"); wrapped["arguments"] != nil {
		params["arguments"] = wrapped["arguments"]
	}
	return nil
}

// search is decided and recorded as the list that it is.
func (v *visit) search(ctx context.Context, arguments object) error {
	standing, err := allowed(v.Calls.AtOneAddress(ctx, v.tenant, v.question(wire.ListTools)))
	if err != nil {
		return err
	}
	v.reply.nameReceipt(standing.Context.Receipt)
	all, err := v.entries(ctx, standing, listingOf(wire.ListTools))
	if err != nil {
		return err
	}
	isBreak := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	words := strings.FieldsFunc(strings.ToLower(decode[string](arguments["query"])), isBreak)
	found := rank(all, words[:min(len(words), maxWords)])
	limit := min(max(cmp.Or(decode[int](arguments["limit"]), usualFound), 1), maxFound)
	tools, _ := pageOf(found[:min(len(found), limit)])
	outcome := object{"tools": tools, "matches": encode(len(found))}
	if len(found) == 0 { // The model can then search by server.
		var servers []string
		for _, reach := range standing.Reach() {
			servers = append(servers, reach.Server.Name)
		}
		outcome["servers"] = encode(servers)
	}
	text := object{"type": encode("text"), "text": encode(string(encode(outcome)))}
	return v.give(object{"content": encode([]object{text})})
}

// rank puts first the tools that have most of the words. A rare word counts for more, and so does one in a name.
func rank(all []*entry, words []string) []*entry {
	const inName = 3
	scores := map[*entry]float64{}
	for _, word := range words {
		weights := map[*entry]float64{}
		for _, e := range all {
			if strings.Contains(e.name, word) {
				weights[e] = inName
			} else if strings.Contains(e.about, word) {
				weights[e] = 1
			}
		}
		for e, weight := range weights {
			scores[e] += weight * (1 + float64(len(all))) / float64(len(weights)+len(all)/10+1)
		}
	}
	found := slices.DeleteFunc(slices.Clone(all), func(e *entry) bool { return scores[e] == 0 })
	slices.SortStableFunc(found, func(a, b *entry) int { return cmp.Compare(scores[b], scores[a]) })
	return found
}
