package toolcall

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/policy"
	"github.com/authz/authz/internal/wire"
)

var isDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// A pinnedSkill is one whose files have digests. They are empty if no approved form of it has been seen.
type pinnedSkill struct {
	key catalog.TextKey
	// folder is spelt laxly, and is empty if the pin's name is not the skill's whole URI.
	folder  string
	digests map[string]string
}

func newPinnedSkill(name string) *pinnedSkill {
	s := &pinnedSkill{key: catalog.TextKey{Kind: wire.OfSkill, Name: name}}
	if folder, isSkill := strings.CutSuffix(name, wire.SkillFile); isSkill && !s.key.IsShortened() {
		s.folder = policy.Laxly(folder)
	}
	return s
}

// holds reports whether a server could take a URI to lie in the skill's folder. lax is that URI, spelt laxly.
func (s *pinnedSkill) holds(uri, lax string) bool {
	if s.folder != "" {
		return strings.HasPrefix(lax, s.folder) && lax != s.folder
	}
	for end := strings.LastIndex(uri, "/"); end >= 0; end = strings.LastIndex(uri[:end], "/") {
		if catalog.KeyOf(wire.Text{Kind: wire.OfSkill, ID: uri[:end+1] + wire.SkillFile}) == s.key {
			return true
		}
	}
	return false
}

type pinnedSkills []*pinnedSkill

// skillsAround reads those of the server's pinned skills that some URIs lie in.
func (q *question) skillsAround(ctx context.Context, uris ...string) (around pinnedSkills, _ error) {
	var names []string
	ofSkills := q.db.Read(ctx).Model(&textPin{}).
		Where("tenant = ? AND server = ? AND kind = ?", q.Tenant.Name, q.server.Name, wire.OfSkill)
	if err := ofSkills.Pluck("name", &names).Error; err != nil {
		return nil, err
	}
	reviewed := q.server.ReviewedTexts()
	for key := range reviewed { // One that was reviewed elsewhere has no pin until it is listed here.
		if key.Kind == wire.OfSkill && !slices.Contains(names, key.Name) {
			names = append(names, key.Name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	lax := make(map[string]string, len(uris))
	for _, uri := range uris {
		lax[uri] = policy.Laxly(uri)
	}
	for _, name := range names {
		skill := newPinnedSkill(name)
		if !slices.ContainsFunc(uris, func(uri string) bool { return skill.holds(uri, lax[uri]) }) {
			continue
		}
		p, err := findText(q.db.Read(ctx), q.Tenant.Name, q.server.Name, skill.key)
		if err != nil {
			return nil, err
		} else if p == nil {
			p = new(textPin)
		}
		p.settle(reviewed[skill.key])
		if skill.digests = wire.SkillDigests(p.approvedCopy(reviewed[skill.key])); skill.digests != nil {
			around = append(around, skill)
		}
	}
	return around, nil
}

// digestOf gives the digest that a file must have, if any. Each skill around it must list it with that one, or a
// new skill in a folder of an approved one could replace that one's files.
func (all pinnedSkills) digestOf(uri string) (digest string, isInside bool) {
	lax := policy.Laxly(uri)
	for _, skill := range all {
		if !skill.holds(uri, lax) {
			continue
		}
		if !isDigest.MatchString(skill.digests[uri]) || digest != "" && digest != skill.digests[uri] {
			return "", false
		}
		digest = skill.digests[uri]
	}
	return digest, true
}

// list reports whether each skill around a URI has it among its files, or as a folder of some.
// A skill's own pin is compared elsewhere.
func (all pinnedSkills) list(about *wire.Resource) bool {
	uri, lax := about.ID, policy.Laxly(about.ID)
	return !slices.ContainsFunc(all, func(skill *pinnedSkill) bool {
		isItself := skill.key == catalog.KeyOf(wire.Text{Kind: about.Type, ID: uri})
		if isItself || !skill.holds(uri, lax) || skill.digests[uri] != "" {
			return false
		}
		for file := range skill.digests {
			if strings.HasPrefix(file, uri+"/") {
				return false
			}
		}
		return true
	})
}

// skillsAmong is skillsAround the entries of a list of resources or of skills.
func (q *question) skillsAmong(ctx context.Context, entries []wire.Evaluation) (pinnedSkills, error) {
	if q.Action.Name != wire.ListResources && q.Action.Name != wire.ListSkills {
		return nil, nil
	}
	var uris []string
	for _, entry := range entries {
		if len(entry.Resource.ID) <= catalog.MaxURI {
			uris = append(uris, entry.Resource.ID)
		}
	}
	return q.skillsAround(ctx, uris...)
}
