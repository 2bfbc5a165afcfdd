package toolcall

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

const (
	// A larger text is pinned, and cannot be shown or given in another's place.
	maxTextBytes, maxResourceTextBytes = 64 << 10, 4 << 10
	// maxSkillBytes has room for the 512 files that a skill may have.
	maxSkillBytes = 256 << 10
	// A text that is as before has its time written no more often than this, so that most lists write nothing.
	textTouchedAfter = 6 * time.Hour
)

// textPin is what a server has shown of one text: an approved form, and perhaps one that waits for review.
type textPin struct {
	Tenant string            `gorm:"primaryKey"`
	Server string            `gorm:"primaryKey"`
	Kind   wire.ResourceType `gorm:"primaryKey"`
	Name   string            `gorm:"primaryKey"`
	// Pinned is the first form that was seen. It counts while none has been reviewed.
	Pinned string
	// Each form has its fingerprint, its members unless they are too large, and who was shown it.
	Approved, ApprovedText, ApprovedFor string
	Waiting, WaitingText, WaitingFor    string
	ChangedMS                           int64 `gorm:"column:changed_ms"`
	// SeenMS is of the waiting form, if there is one.
	SeenMS int64 `gorm:"column:seen_ms"`
}

func (textPin) TableName() string { return "text_pins" }

func (p *textPin) key() catalog.TextKey { return catalog.TextKey{Kind: p.Kind, Name: p.Name} }

func (p *textPin) approves(reviewed []string, fingerprint string) bool {
	if len(reviewed) > 0 {
		return slices.Contains(reviewed, fingerprint)
	}
	return fingerprint != "" && fingerprint == p.Pinned
}

// settle brings the forms in line with what has been reviewed since they were seen.
func (p *textPin) settle(reviewed []string) {
	if p.approves(reviewed, p.Waiting) {
		p.Approved, p.ApprovedText, p.ApprovedFor = p.Waiting, p.WaitingText, p.WaitingFor
		p.Waiting = ""
		p.WaitingText = ""
		p.WaitingFor = ""
	}
}

// see notes that a subject was shown a form.
func (p *textPin) see(reviewed []string, subject string, seen wire.Text, now time.Time) {
	if p.Pinned == "" && len(reviewed) == 0 {
		p.Pinned = seen.Fingerprint
	}
	p.settle(reviewed)
	if p.approves(reviewed, seen.Fingerprint) {
		p.seeApproved(reviewed, subject, seen, now)
		return
	}
	isRecent := p.Waiting != "" && since(now, p.SeenMS) < changedFor
	switch {
	case isRecent && (p.Waiting == seen.Fingerprint || p.WaitingFor != subject):
		// Where each caller has their own form, each list would otherwise write every row.
	case p.Waiting != seen.Fingerprint:
		p.Waiting = seen.Fingerprint
		p.WaitingText = storable(seen)
		p.WaitingFor = subject
		p.ChangedMS, p.SeenMS = now.UnixMilli(), now.UnixMilli()
	default:
		p.touch(now)
	}
	if p.Waiting == seen.Fingerprint && subject == wire.Inspector {
		p.WaitingFor = subject
	}
}

func (p *textPin) seeApproved(reviewed []string, subject string, seen wire.Text, now time.Time) {
	// The server has gone back, unless it is another subject whom it shows the change.
	if p.Waiting != "" && (p.WaitingFor == subject || since(now, p.SeenMS) >= reviewFor) {
		p.Waiting = ""
		p.WaitingText = ""
		p.WaitingFor = ""
	}
	isNew := p.Approved != seen.Fingerprint
	// Some servers name an App's page only to clients that can show it. The form that names it covers the page.
	if isNew && p.Kind == wire.OfTool && wire.PageOf(seen.Members) == "" &&
		wire.PageOf(p.approvedCopy(reviewed)) != "" {
		return
	}
	if isNew || p.ApprovedFor == "" || subject == wire.Inspector {
		p.Approved = seen.Fingerprint
		p.ApprovedText = storable(seen)
		p.ApprovedFor = subject
	}
	if p.Waiting != "" {
		return
	}
	if isNew {
		p.ChangedMS, p.SeenMS = now.UnixMilli(), now.UnixMilli()
	}
	p.touch(now)
}

func (p *textPin) touch(now time.Time) {
	if since(now, p.SeenMS) >= textTouchedAfter {
		p.SeenMS = now.UnixMilli()
	}
}

func storable(text wire.Text) string {
	limits := map[wire.ResourceType]int{wire.OfResource: maxResourceTextBytes, wire.OfSkill: maxSkillBytes}
	if len(text.Members) > cmp.Or(limits[text.Kind], maxTextBytes) {
		return ""
	}
	return string(text.Members)
}

// approvedCopy is nil if no approved form has been seen, or if it is too large.
func (p *textPin) approvedCopy(reviewed []string) json.RawMessage {
	if !p.approves(reviewed, p.Approved) {
		return nil
	}
	return rawOrNil(p.ApprovedText)
}

// isCopyFor reports whether a subject may be given the approved text. A server can put a person's own
// data in it, so it goes only to whoever was shown it, unless that was the inspector, who is nobody.
func (p *textPin) isCopyFor(subject string) bool {
	return p.ApprovedFor == subject || p.ApprovedFor == wire.Inspector
}
