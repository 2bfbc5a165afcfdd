package registry

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	defaultLimit = 30
	maxLimit     = 100
)

// page is the API's ServerList.
type page struct {
	Servers  []entry      `json:"servers"`
	Metadata pageMetadata `json:"metadata"`
}

type pageMetadata struct {
	NextCursor string `json:"nextCursor,omitempty"`
	Count      int    `json:"count"`
}

// query is what a list was asked for.
type query struct {
	// after is the last name of the page before.
	after, search, version string
	since                  time.Time
	limit                  int
}

func parseQuery(params url.Values) (query, error) {
	q := query{search: params.Get("search"), version: params.Get("version"), limit: defaultLimit}
	if raw := params.Get("limit"); raw != "" {
		limit, err := strconv.Atoi(raw)
		if err != nil || limit < 1 {
			return q, &refusal{http.StatusBadRequest, "The limit must be a whole number, from 1."}
		}
		q.limit = min(limit, maxLimit)
	}
	if raw := params.Get("updated_since"); raw != "" {
		since, err := time.Parse(time.RFC3339, raw)
		if err != nil {
			return q, &refusal{http.StatusBadRequest, "Write updated_since as in 2026-01-31T09:00:00Z."}
		}
		q.since = since
	}
	if cursor := params.Get("cursor"); cursor != "" {
		position, err := base64.RawURLEncoding.DecodeString(cursor)
		after, search, ok := strings.Cut(string(position), " ")
		if err != nil || !ok {
			return q, &refusal{http.StatusBadRequest, "The cursor must be the nextCursor of an earlier page."}
		}
		q.after, q.search = after, search
	}
	q.search = strings.ToLower(q.search)
	return q, nil
}

// cursorAfter keeps the search, since VS Code sends it only for the first page.
func (q query) cursorAfter(name string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(name + " " + q.search))
}

func (q query) wantsName(name string) bool {
	return name > q.after && strings.Contains(strings.ToLower(name), q.search) &&
		(q.version == "" || isOurVersion(q.version))
}

// pageOf takes entries whose names are wanted, in order.
func (q query) pageOf(entries []entry) page {
	found := page{Servers: []entry{}}
	for _, e := range entries {
		if e.Meta.Official.UpdatedAt.Before(q.since) {
			continue
		}
		if len(found.Servers) == q.limit {
			found.Metadata.NextCursor = q.cursorAfter(found.Servers[q.limit-1].Server.Name)
			break
		}
		found.Servers = append(found.Servers, e)
	}
	found.Metadata.Count = len(found.Servers)
	return found
}
