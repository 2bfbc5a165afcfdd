package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/authz/authz/internal/wire"
)

const (
	pageType = "text/html;profile=mcp-app"

	// So many pages are named, and so much is kept of each and of all.
	maxAppPages, maxPageBytes, maxAllPageBytes = 50, 256 << 10, 1 << 20
	pagesTime                                  = 4 * time.Second
)

// Page is one of an MCP App, which a client shows beside a tool's result.
type Page struct {
	URI string `json:"uri"`
	// Tools are those that name it. There are none if it is only listed as a resource.
	Tools    []string `json:"tools"`
	MIMEType string   `json:"mime_type,omitempty"`
	// Text is the server's HTML. It must only ever be shown as text.
	Text string `json:"text,omitempty"`
	// Cut says that Text is only its beginning.
	Cut bool `json:"cut,omitempty"`
	// Unread, unless empty, is why there is no Text.
	Unread string `json:"unread,omitempty"`
}

// namePages lists those that the tools name, in any of their forms, and then those that are only listed.
func (r *Report) namePages() {
	isPartial := false
	name := func(tool string, definition json.RawMessage) {
		uri := wire.PageOf(definition)
		switch i := slices.IndexFunc(r.Pages, func(page Page) bool { return page.URI == uri }); {
		case uri == "":
		case i >= 0 && !slices.Contains(r.Pages[i].Tools, tool):
			r.Pages[i].Tools = append(r.Pages[i].Tools, tool)
		case i < 0 && len(r.Pages) < maxAppPages:
			r.Pages = append(r.Pages, Page{URI: uri, Tools: []string{tool}})
		case i < 0:
			isPartial = true
		}
	}
	for _, text := range r.Texts {
		if text.isOfTool() {
			for _, form := range append(slices.Clip(text.Forms), text.Text) {
				name(text.ID, form.Members)
			}
		}
	}
	for _, resource := range r.Resources {
		uri := resource.URI
		switch {
		case !wire.IsPage(uri) || resource.MIMEType != pageType: // Any other resource may be someone's data.
		case slices.ContainsFunc(r.Pages, func(page Page) bool { return page.URI == uri }):
		case len(r.Pages) < maxAppPages:
			r.Pages = append(r.Pages, Page{URI: uri, Tools: []string{}})
		default:
			isPartial = true
		}
	}
	if isPartial {
		r.note("It has more than %d pages of an App. The others are not read.", maxAppPages)
	}
}

// readPages reads the App's pages, and no other resource. It returns an error only for an answer that repeats a token.
func (v *visit) readPages(ctx context.Context, report *Report) error {
	if report.namePages(); len(report.Pages) == 0 {
		return nil
	}
	if v.token != "" { // The server holds that token, so it must never be one that opens data.
		for i := range report.Pages {
			report.Pages[i].Unread = "The inspector's token can only list."
		}
		report.note(
			"Its App's pages were not read, since the inspector's token can only list. Review them in its source.",
		)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pagesTime)
	defer cancel()
	room := maxAllPageBytes
	for i := range report.Pages {
		page := &report.Pages[i]
		if room == 0 || ctx.Err() != nil || v.secrets.wereQuoted() {
			page.Unread = "The pages before it took all the time or room that an inspection has."
			continue
		}
		// Each has a visit of its own, since one that is too large ends it.
		v.another(Apps).readPage(ctx, report.URL, page, min(room, maxPageBytes))
		room -= len(page.Text)
	}
	return v.secrets.quotation()
}

func (v *visit) readPage(ctx context.Context, url string, page *Page, most int) {
	page.Unread = "The server did not give it, or it is larger than 4 MiB."
	session, err := v.connect(ctx, url)
	if err != nil {
		return
	}
	defer session.Close()
	result, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: page.URI})
	if err != nil || len(result.Contents) == 0 || result.Contents[0] == nil {
		return
	}
	content := result.Contents[0]
	text := cmp.Or(content.Text, string(content.Blob))
	if v.checkQuotes("resources/read", []byte(text)) != nil { // Base64 hides a token from the check of the answer.
		return
	}
	page.Unread = ""
	page.MIMEType = strings.ToValidUTF8(content.MIMEType[:min(len(content.MIMEType), maxQuotedBytes)], "")
	page.Cut = len(text) > most
	page.Text = strings.ToValidUTF8(text[:min(len(text), most)], "")
}
