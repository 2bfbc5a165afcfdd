package schema

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// recursiveAnchor stands for the one anchor of 2019-09, which has no name.
const recursiveAnchor = "authz-recursive"

// anchorName is that of 2020-12 Core §8.2.2.
var anchorName = regexp.MustCompile(`^[A-Za-z_][-A-Za-z0-9._]*$`)

// A resource is the root, or a subschema with an ID of its own.
type resource struct {
	url   *url.URL
	draft draft
	root  *node
}

// A reference waits until all that it could lead to has its place in the translation.
type reference struct {
	*node
	// written is its keyword as it was sent, and keyword the one in the translation.
	written, keyword string
	target           *url.URL
}

// resolve splits a URI reference into the URL of its resource and its fragment (RFC 3986 §5.2).
func (r *resource) resolve(target *url.URL) (resolved *url.URL, fragment string) {
	bare := *target
	bare.Fragment, bare.RawFragment = "", ""
	if bare == (url.URL{}) {
		return r.url, target.Fragment
	}
	return r.url.ResolveReference(&bare), target.Fragment
}

// identify reads a subschema's dialect, ID and anchors.
func (t *translator) identify(n *node) *UnusableError {
	isRoot := n.to == ""
	dialect, isKnown := n.draft()
	keyword := "$id"
	if _, isText := n.sent["id"].(string); dialect == draft4 && isText {
		keyword = "id"
	}
	id, isText := n.sent[keyword].(string)
	if !isText && n.sent[keyword] != nil {
		return n.fault(keyword, notText)
	}
	if dialect < current && n.sent["$ref"] != nil {
		id = ""
	}
	parsed, err := url.Parse(id)
	if err != nil || len(id) > maxPointerBytes { // Each reference below an ID is joined to it.
		return n.fault(keyword, "is not a URI of at most 1,024 bytes")
	}
	base, anchor := n.resource.resolve(parsed)
	if own, _, _ := strings.Cut(id, "#"); own != "" || isRoot {
		if !isKnown {
			return n.fault("$schema", "names a dialect other than the drafts from 04 to 2020-12")
		}
		n.resource = &resource{url: base, draft: dialect, root: n}
		t.resources[base.String()] = n.resource
		if own != "" {
			n.plain["$id"] = own
		}
	}
	if anchorName.MatchString(anchor) { // draft-07 Core §8.2.3
		t.anchor(n, "$anchor", anchor)
	}
	fault := t.readAnchors(n)
	if len(n.plain) > 0 {
		t.identified = append(t.identified, n.plain)
	}
	return fault
}

// draft is the one that a subschema names, or else that of its resource.
func (n *node) draft() (_ draft, isKnown bool) {
	if n.sent["$schema"] == nil || n.sent["$schema"] == "" {
		return n.resource.draft, true
	}
	name, _ := n.sent["$schema"].(string)
	name = strings.TrimPrefix(strings.TrimPrefix(name, "http://"), "https://")
	if named, isKnown := drafts[strings.TrimSuffix(name, "#")]; isKnown {
		return named, true
	}
	return n.resource.draft, false
}

func (t *translator) readAnchors(n *node) *UnusableError {
	if n.sent["$recursiveAnchor"] == true && n.resource.root == n { // 2019-09 Core §8.2.4.2.2
		t.anchor(n, "$dynamicAnchor", recursiveAnchor)
	}
	for _, keyword := range []string{"$anchor", "$dynamicAnchor"} {
		if name, _ := n.sent[keyword].(string); anchorName.MatchString(name) {
			t.anchor(n, keyword, name)
		} else if n.sent[keyword] != nil {
			return n.fault(keyword, "is not a plain name")
		}
	}
	if n.plain["$dynamicAnchor"] != nil {
		t.dynamicAnchors = append(t.dynamicAnchors, n.to)
	}
	if len(t.dynamicAnchors) > maxAnchors {
		return n.fault("$dynamicAnchor", "is used more than 16 times")
	}
	return nil
}

func (t *translator) anchor(n *node, keyword, name string) {
	n.plain[keyword] = name
	t.anchors[n.resource.url.String()+"#"+name] = true
}

func (t *translator) refer(n *node, written string, value any) *UnusableError {
	text, isText := value.(string)
	keyword := written
	if written == "$recursiveRef" { // 2019-09 Core §8.2.4.2.1
		if text != "#" || n.sent["$dynamicRef"] != nil {
			return n.fault(written, "is not #, or stands beside $dynamicRef")
		}
		keyword = "$dynamicRef"
		if n.resource.root.plain["$dynamicAnchor"] == recursiveAnchor {
			text += recursiveAnchor
		}
	}
	target, err := url.Parse(text)
	if !isText || err != nil {
		return n.fault(written, "is not a URI")
	}
	n.plain[keyword] = text
	t.references = append(t.references, &reference{node: n, written: written, keyword: keyword, target: target})
	return nil
}

// link makes each JSON pointer lead to where its subschema now is. All other references are left to the compiler.
func (t *translator) link() *UnusableError {
	if len(t.references) == 0 { // Then no name matters. Some generators repeat one wherever they repeat its schema.
		for _, plain := range t.identified {
			delete(plain, "$id")
			delete(plain, "$anchor")
		}
	}
	for len(t.references) > 0 { // Following one can add more.
		next := t.references[0]
		t.references = t.references[1:]
		leads, fault := t.follow(next)
		if fault != nil {
			return fault
		}
		if !leads && t.stray == nil {
			t.stray = next
		}
	}
	return nil
}

// follow reports whether a reference leads to a subschema or a metaschema.
func (t *translator) follow(ref *reference) (leads bool, fault *UnusableError) {
	base, pointer := ref.resource.resolve(ref.target)
	within := t.resources[base.String()]
	switch {
	case within == nil:
		_, isMetaschema := drafts[base.Host+base.Path]
		return isMetaschema, nil
	case !strings.HasPrefix(pointer, "/"):
		return pointer == "" || t.anchors[base.String()+"#"+pointer], nil
	}
	from := within.root.from + pointer
	if _, isPlaced := t.places[from]; !isPlaced {
		value := lookUp(t.document, from)
		if value == nil {
			// It fails the schema only if a check can reach it. As written, it could lead to what has moved there.
			ref.plain[ref.keyword] = "urn:authz:nothing"
			return false, nil
		}
		if fault := t.adopt(ref, within, value, from); fault != nil {
			return false, fault
		}
	}
	document, _, _ := strings.Cut(ref.target.String(), "#")
	ref.plain[ref.keyword] = document + fragment(strings.TrimPrefix(t.places[from], within.root.to))
	return true, nil
}

// adopt translates a schema that no keyword holds, such as one of OpenAPI's components, as a definition.
func (t *translator) adopt(ref *reference, within *resource, value any, from string) (fault *UnusableError) {
	defined, _ := within.root.plain["$defs"].(object)
	if defined == nil {
		defined = object{}
		within.root.plain["$defs"] = defined
	}
	name := strconv.Itoa(len(defined))
	for defined[name] != nil {
		name += "_"
	}
	parent := &node{from: ref.from, resource: within}
	defined[name], fault = t.subschema(parent, ref.written, value, from, below(within.root.to, "$defs", name))
	return fault
}

// lookUp is nil if a JSON pointer leads nowhere (RFC 6901 §4).
func lookUp(value any, pointer string) any {
	for _, key := range slices.Delete(strings.Split(pointer, "/"), 0, 1) {
		switch holder := value.(type) {
		case object:
			value = holder[pointerUnescaper.Replace(key)]
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil || i < 0 || i >= len(holder) {
				return nil
			}
			value = holder[i]
		default:
			return nil
		}
	}
	return value
}
