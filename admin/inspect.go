package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/authz/authz/internal/audit/receipt"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/mcp/enforcer"
	"github.com/authz/authz/internal/mcp/health"
	"github.com/authz/authz/internal/mcp/inspect"
	"github.com/authz/authz/internal/mcp/toolcall"
	"github.com/authz/authz/internal/platform/budget"
	"github.com/authz/authz/internal/store"
	"github.com/authz/authz/internal/tenant"
	"github.com/authz/authz/internal/wire"
)

const (
	inspectionLifetime = 90 * 24 * time.Hour
	// spareInspections are kept beyond one for each server.
	spareInspections = 50

	rememberedProtocols, protocolMemory = 1000, time.Minute
)

// inspectionRow is the latest complete report on one URL.
type inspectionRow struct {
	Tenant    string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Body      string
	ExpiresMS int64 `gorm:"column:expires_ms"`
}

func (inspectionRow) TableName() string { return "inspections" }

// canonicalURL is empty for what is not a URL.
func canonicalURL(url string) string {
	canonical, _ := wire.CanonicalResource(strings.TrimSpace(url))
	return canonical
}

// Inspect reads the live server at a URL, which need not be in the catalog. What is wrong with the
// URL or the server is the report's Failure. A report without one is kept for LastInspection.
func (s *Service) Inspect(ctx context.Context, c Caller, url string) (*inspect.Report, string, error) {
	return s.inspect(ctx, c, func(current *catalog.Snapshot) *catalog.Server {
		if server := current.ServerAt(canonicalURL(url)); server.IsServed() ||
			server != nil && server.URL == strings.TrimSpace(url) {
			return server
		}
		return &catalog.Server{URL: strings.TrimSpace(url)}
	})
}

// InspectServer is Inspect for a server of the catalog. A served one is read at its backend.
func (s *Service) InspectServer(ctx context.Context, c Caller, name string) (*inspect.Report, string, error) {
	return s.inspect(ctx, c, func(current *catalog.Snapshot) *catalog.Server { return current.Server(name) })
}

// TryBackend reads a URL as a backend that is in no catalog yet. It sends no credential, and keeps nothing.
func (s *Service) TryBackend(ctx context.Context, c Caller, url string) (*inspect.Report, string, error) {
	unlisted := func(*catalog.Snapshot) *catalog.Server { return &catalog.Server{URL: url} }
	_, _, receiptID, err := s.beginInspection(ctx, c, unlisted)
	if err != nil {
		return nil, "", err
	}
	request := inspect.Request{
		URL:     url,
		Issuer:  c.tenant.Issuer(tenant.AuthorizationServer),
		Backend: &inspect.Backend{},
	}
	report, err := s.inspector.Inspect(ctx, request)
	return report, receiptID, err
}

func (s *Service) inspect(
	ctx context.Context, c Caller, find func(*catalog.Snapshot) *catalog.Server,
) (*inspect.Report, string, error) {
	current, server, receiptID, err := s.beginInspection(ctx, c, find)
	if err != nil {
		return nil, "", err
	}
	report, err := s.read(ctx, c, current, server, inFull)
	if err != nil {
		return nil, "", err
	}
	return report, receiptID, nil
}

// beginInspection finds the server only once the caller's role is checked.
func (s *Service) beginInspection(
	ctx context.Context, c Caller, find func(*catalog.Snapshot) *catalog.Server,
) (current *catalog.Snapshot, server *catalog.Server, receiptID string, err error) {
	note := func(found *catalog.Snapshot, receipt *receipt.Receipt) *Error {
		current = found
		if server = find(current); server == nil {
			return NoSuch(catalog.Servers)
		}
		if listed := current.ServerAt(server.CanonicalURL()); listed != nil {
			receipt.Server = listed.Name
		}
		receipt.Description = "The inspection of " + grant.ShowURL(server.Address())
		return nil
	}
	receiptID, err = s.permit(ctx, c, catalog.Approver, receipt.ServerInspect, "inspect a server", note)
	if err == nil {
		err = budget.Need(ctx, "inspection", inspectionMemory)
	}
	return current, server, receiptID, err
}

// depth is how much of a server is read.
type depth int

const (
	// asStranger sends no token. A served server's URL needs no such probe, so its backend gets a handshake.
	asStranger depth = iota
	handshake
	inFull
)

// read asks the live server, and stores all that follows from its answers.
func (s *Service) read(
	ctx context.Context, c Caller, current *catalog.Snapshot, server *catalog.Server, d depth,
) (*inspect.Report, error) {
	began := s.now()
	report, err := s.ask(ctx, c, current, server, d)
	if err == nil && d == inFull && report.Failure == "" {
		err = s.keepRead(ctx, c.tenant, server, report)
	}
	if err != nil {
		return nil, err
	}
	return report, s.keepFindings(ctx, c.tenant, server, report, d, began)
}

// keepRead stores a whole report, marks what is approved in it, and has the pins follow it.
func (s *Service) keepRead(
	ctx context.Context,
	t *tenant.Tenant,
	server *catalog.Server,
	report *inspect.Report,
) error {
	kept := s.keepInspection(ctx, t, server, report)
	marked := s.markApproved(ctx, t, server, report)
	definitions, texts := unreviewedForms(report, server)
	definitions, texts = append(definitionsIn(report), definitions...), append(textsIn(report), texts...)
	return errors.Join(kept, marked, s.calls.Observe(ctx, t, server, definitions, texts))
}

// markApproved fills in each ApprovedAs of a report, by the contracts as they are now.
func (s *Service) markApproved(
	ctx context.Context, t *tenant.Tenant, server *catalog.Server, report *inspect.Report,
) error {
	if len(server.Tools) == 0 {
		return nil
	}
	var definitions []json.RawMessage
	var marks []*string
	for i := range report.Tools {
		tool := &report.Tools[i]
		definitions, marks = append(definitions, tool.Definition), append(marks, &tool.ApprovedAs)
		for j := range tool.Forms {
			definitions, marks = append(definitions, tool.Forms[j].Definition), append(marks, &tool.Forms[j].ApprovedAs)
		}
	}
	fingerprints, err := s.calls.ApprovedAs(ctx, t, server, definitions)
	for i, fingerprint := range fingerprints {
		*marks[i] = fingerprint
	}
	return err
}

func (s *Service) keepFindings(
	ctx context.Context, t *tenant.Tenant, server *catalog.Server, report *inspect.Report, d depth, began time.Time,
) error {
	found := health.Findings{Anonymous: report.Anonymous, Listing: report.Listing}
	// Of a URL that is in no catalog yet, it only matters that it is open.
	if found == (health.Findings{}) || server.Name == "" && found.Anonymous.Outcome != inspect.Open {
		return nil
	}
	decisions, err := s.checks.Decisions(ctx, t.Name, server, s.now())
	if err != nil {
		return err
	}
	found.Client = decisions.Finding()
	found.KeepsListing = d == asStranger && !server.IsServed()
	defer s.lulls.Delete(t.Name) // After a fault, the next probe is due sooner.
	return s.checks.Keep(ctx, t.Name, server, found, began)
}

func (s *Service) ask(
	ctx context.Context, c Caller, current *catalog.Snapshot, server *catalog.Server, d depth,
) (_ *inspect.Report, err error) {
	request := inspect.Request{
		URL:         server.Address(),
		Issuer:      c.tenant.Issuer(tenant.AuthorizationServer),
		OtherIssuer: server.ExternalIssuer(),
		OnlyProbes:  d != inFull,
	}
	if d != asStranger {
		request.Mint = func(ctx context.Context, thumbprint string, mustBind bool) (string, error) {
			return s.mintForInspector(ctx, c, server.URL, thumbprint, mustBind)
		}
	}
	var found inspect.Finding
	if server.IsServed() {
		request.Backend, err = s.backendOf(ctx, c, current, server)
	}
	failure, hasFailed := errors.AsType[inspect.FailureError](err)
	if hasFailed && request.Backend != nil { // It has no credential. A refusal of the caller says nothing of it.
		found = inspect.Finding{Outcome: inspect.Down, Detail: failure.Error()}
	}
	if hasFailed {
		return &inspect.Report{
			URL:     request.URL,
			Time:    s.now().UTC(),
			Tools:   []inspect.Tool{},
			Failure: failure.Error(),
			Listing: found,
		}, nil
	} else if err != nil {
		return nil, err
	}
	return s.inspector.Inspect(ctx, request)
}

func (s *Service) backendOf(
	ctx context.Context, c Caller, current *catalog.Snapshot, server *catalog.Server,
) (*inspect.Backend, error) {
	var decision *grant.Decision
	decide := func(ctx context.Context, attempt *grant.Attempt) (err error) {
		decision, err = attempt.DecideBackendInspection(ctx, c.subject, server.URL)
		return err
	}
	if _, err := s.step.Run(ctx, c.tenant, receipt.ServerInspect, decide); err != nil {
		return nil, asFailure(err)
	}
	b := server.Backend
	backend := &inspect.Backend{Headers: b.Headers, TellsAnyAddress: b.TellsAnyAddress()}
	if b.MayTellCaller() {
		backend.MintCaller = func(r *http.Request) (string, error) { return mintCaller(decision, r) }
	}
	var err error
	backend.Credential, err = s.upstreams.InspectionCredential(ctx, c.tenant, current, server, c.subject)
	// Only an API key is surely what every caller gets. Otherwise the backend is asked with whatever there is.
	u := current.Upstream(b.Upstream)
	backend.IsPersonal = u != nil && u.Kind != catalog.UpstreamSecret && u.AccessFor(server.Name) != nil
	if failure, ok := errors.AsType[inspect.FailureError](err); ok && backend.IsPersonal {
		backend.Lacks, err = failure, nil
	}
	return backend, err
}

// mintCaller signs for the method and the name of one request, as a decision on it would.
func mintCaller(decision *grant.Decision, r *http.Request) (string, error) {
	switch r.Method {
	case http.MethodDelete:
		return decision.MintInspectorCaller(wire.EndSession, "")
	case http.MethodGet:
		return decision.MintInspectorCaller(wire.OpenStream, "")
	}
	reader, err := r.GetBody() // The SDK has written it to memory.
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(reader)
	if err != nil {
		return "", err
	}
	method, name, err := enforcer.Describe(body)
	if err != nil {
		return "", err
	}
	return decision.MintInspectorCaller(method, toolcall.Recordable(name))
}

// asFailure makes a refusal the end of an inspection, and no error of the request.
func asFailure(err error) error {
	if refusal, ok := errors.AsType[*grant.RefusalError](err); ok {
		return inspect.FailureError(refusal.Description)
	}
	return err
}

func definitionsIn(report *inspect.Report) (definitions []json.RawMessage) {
	for _, tool := range report.Tools {
		definitions = append(definitions, tool.Definition)
	}
	return definitions
}

// unreviewedForms are those for clients with capabilities that the server's entry lacks. They are observed after
// the usual ones, and so come up for review. An approved one is left out, or the server would seem to waver.
func unreviewedForms(report *inspect.Report, server *catalog.Server) (tools []json.RawMessage, texts []wire.Text) {
	contracts := map[string]bool{}
	for _, tool := range server.Tools {
		contracts[tool.Name] = true
	}
	for _, tool := range report.Tools {
		for _, form := range tool.Forms {
			if contracts[tool.Name] && form.ApprovedAs == "" {
				tools = append(tools, form.Definition)
			}
		}
	}
	reviewed := server.ReviewedTexts()
	for _, text := range report.Texts {
		for _, form := range text.Forms {
			if !slices.Contains(reviewed[catalog.KeyOf(form)], form.Fingerprint) {
				texts = append(texts, form)
			}
		}
	}
	return tools, texts
}

func textsIn(report *inspect.Report) (texts []wire.Text) {
	for _, text := range report.Texts {
		texts = append(texts, text.Text)
	}
	return texts
}

func (s *Service) mintForInspector(
	ctx context.Context,
	c Caller,
	url, thumbprint string,
	mustBind bool,
) (string, error) {
	var minted wire.TokenResponse
	_, err := s.step.Run(ctx, c.tenant, receipt.ServerInspect, func(ctx context.Context, attempt *grant.Attempt) error {
		decision, err := attempt.DecideInspection(ctx, c.subject, url, thumbprint, mustBind)
		if err == nil {
			minted, err = decision.Mint()
		}
		return err
	})
	if err != nil {
		return "", asFailure(err)
	}
	return minted.AccessToken, nil
}

func (s *Service) keepInspection(
	ctx context.Context,
	t *tenant.Tenant,
	server *catalog.Server,
	report *inspect.Report,
) error {
	body, err := json.Marshal(report)
	if err != nil {
		return err
	}
	row := &inspectionRow{
		Tenant:    t.Name,
		ID:        health.ID(server),
		Body:      string(body),
		ExpiresMS: report.Time.Add(inspectionLifetime).UnixMilli(),
	}
	if err := store.Upsert(s.db.Exec(ctx), row); err != nil {
		return err
	}
	const trim = `DELETE FROM inspections WHERE tenant = ? AND id NOT IN
		(SELECT id FROM inspections WHERE tenant = ? ORDER BY expires_ms DESC LIMIT ?)`
	kept := len(t.Catalog.Cached().List(catalog.Servers)) + spareInspections
	return s.db.Exec(ctx).Exec(trim, t.Name, t.Name, kept).Error
}

// LastInspection returns the latest report on a server's address that had no Failure, or nil.
func (s *Service) LastInspection(ctx context.Context, c Caller, server *catalog.Server) (*inspect.Report, error) {
	if _, err := s.Catalog(ctx, c); err != nil {
		return nil, err
	}
	return s.markedInspection(ctx, c.tenant, server)
}

// markedInspection is lastInspection, with what is approved in it now.
func (s *Service) markedInspection(
	ctx context.Context, t *tenant.Tenant, server *catalog.Server,
) (*inspect.Report, error) {
	report, err := s.lastInspection(ctx, t, server)
	if report == nil {
		return nil, err
	}
	return report, s.markApproved(ctx, t, server, report)
}

func (s *Service) lastInspection(
	ctx context.Context,
	t *tenant.Tenant,
	server *catalog.Server,
) (*inspect.Report, error) {
	unexpired := s.db.Read(ctx).Where("expires_ms > ?", s.now().UnixMilli())
	row, err := store.Find[inspectionRow](unexpired.Where("tenant = ? AND id = ?", t.Name, health.ID(server)))
	if err != nil || row == nil {
		return nil, err
	}
	if budget.OnlyReads(ctx) {
		if err := budget.Need(ctx, "last inspection", memoryPerReportByte*int64(len(row.Body))); err != nil {
			return nil, err
		}
	}
	report := new(inspect.Report)
	if err := json.Unmarshal([]byte(row.Body), report); err != nil {
		return nil, err
	}
	return report, nil
}

// InspectedProtocol is the version of MCP in a server's last inspection, or "".
func (s *Service) InspectedProtocol(ctx context.Context, t *tenant.Tenant, server *catalog.Server) (string, error) {
	key := t.Name + " " + health.ID(server)
	if protocol, ok := s.protocols.Get(key); ok { // A report can be large, and any caller can cause this.
		return protocol, nil
	}
	report, err := s.lastInspection(ctx, t, server)
	if report == nil {
		return "", err
	}
	s.protocols.Set(key, report.Protocol)
	return report.Protocol, nil
}
