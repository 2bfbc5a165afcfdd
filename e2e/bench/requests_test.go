package bench

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/authz/authz/dpop"
	"github.com/authz/authz/e2e/internal/rig"
	"github.com/authz/authz/internal/test/assert"
	"github.com/authz/authz/internal/test/testbed"
	"github.com/authz/authz/internal/wire"
)

const (
	withProofs, withoutProofs = true, false
	// tokensInUse is how many people's tokens a round of exchanges or of calls goes through. Each round has new ones.
	tokensInUse = 1000
	searchTool  = `{"name": "search", ` +
		`"inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}}`
)

// workload makes at least count requests. It is not timed.
type workload func(count int) supply

// clientCredentials go round the servers.
func (c *company) clientCredentials(to *rig.Server) workload {
	requests := make([][]byte, c.servers)
	for n := range requests {
		requests[n] = tokenRequest(to.Address(), url.Values{
			"grant_type": {wire.GrantClientCredentials}, "client_id": {"nightly"}, "client_secret": {c.secret},
			"resource": {fmt.Sprintf(serverURLs, n)}, "scope": {"read"},
		}.Encode(), "")
	}
	return func(int) supply { return inTurn(requests) }
}

// idJAGs go round all the people. Each request has an ID-JAG of its own.
func (c *company) idJAGs(to *rig.Server, proofs bool) workload {
	person := 0
	return func(count int) supply {
		requests := make([][]byte, count)
		for i := range requests {
			var proof string
			if proofs {
				var err error
				proof, err = c.keys[person%agentKeys].Prove(
					dpop.Request{Method: http.MethodPost, URL: to.Issuer + "/token"},
					"",
				)
				assert.NoError(c.tb, err)
			}
			requests[i] = tokenRequest(to.Address(), c.idJAGForm(to, person), proof)
			person = (person + 1) % c.people
		}
		return eachOnce(requests)
	}
}

func (c *company) idJAGForm(to *rig.Server, person int) string {
	return c.idJAGFormFor(to, person, fmt.Sprintf(serverURLs, person%c.servers))
}

func (c *company) idJAGFormFor(to *rig.Server, person int, resource string) string {
	now, team, scope := time.Now(), person%c.servers, "read"
	if resource == to.Issuer+"/mcp" {
		scope = "mcp"
	}
	assertion := c.provider.Sign(
		wire.TypIDJAG,
		testbed.Person(fmt.Sprint("person-", person), "staff", fmt.Sprint("team-", team)).With(testbed.Claims{
			"iss":       staffProvider,
			"aud":       to.Issuer,
			"client_id": "editor",
			"resource":  resource,
			"scope":     scope,
			"jti":       rand.Text(),
			"iat":       now.Unix(),
			"exp":       now.Add(5 * time.Minute).Unix(),
		}),
	)
	return url.Values{
		"grant_type":    {wire.GrantJWTBearer},
		"assertion":     {assertion},
		"client_id":     {"editor"},
		"client_secret": {c.secret},
	}.Encode()
}

// withTokens makes the requests that servers send about the tokens that they were given.
func (in *installation) withTokens(request func(server int, token string) []byte) workload {
	return func(int) supply {
		requests := make([][]byte, tokensInUse)
		for person := range requests {
			requests[person] = request(person%in.company.servers, in.tokenOf(person))
		}
		return inTurn(requests)
	}
}

func (in *installation) tokenOf(person int) string {
	in.granted++
	return in.Token(in.company.idJAGForm(in.Server, person)).AccessToken
}

func (in *installation) exchanges() workload {
	return in.withTokens(func(server int, token string) []byte {
		return tokenRequest(in.Address(), url.Values{
			"grant_type":         {wire.GrantTokenExchange},
			"client_id":          {fmt.Sprint("s", server)},
			"client_secret":      {in.company.secret},
			"subject_token":      {token},
			"subject_token_type": {wire.TokenTypeAccessToken},
			"resource":           {fmt.Sprintf(upstreamURLs, server/serversPerUpstream)},
		}.Encode(), "")
	})
}

// decisions shows authz each server's tool before each round, as a gateway does every five minutes.
func (in *installation) decisions() workload {
	calls := in.withTokens(func(server int, token string) []byte { return in.evaluation(server, token, "") })
	return func(count int) supply {
		for server := range in.company.servers {
			answerOf(in.Server, in.evaluation(server, in.tokenOf(server), searchTool))
			in.granted++
		}
		return calls(count)
	}
}

func (in *installation) evaluation(server int, token, definition string) []byte {
	e := wire.Evaluation{
		Subject: &wire.Subject{Type: "identity", ID: rig.ClaimsIn[wire.Claims](in.TB, token).Subject},
		Action:  &wire.Action{Name: "tools/call"}, Resource: &wire.Resource{Type: wire.OfTool, ID: "search"},
	}
	e.Subject.Properties.Token = token
	e.Action.Properties.Arguments = []byte(`{"query": "unpaid invoices"}`)
	if definition != "" {
		e.Resource.Properties.Definition = []byte(definition)
	}
	body, err := json.Marshal(e)
	assert.NoError(in.TB, err)
	return fmt.Appendf(
		nil,
		"POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Basic %s\r\nContent-Type: "+
			"application/json\r\nContent-Length: %d\r\n\r\n%s",
		wire.EvaluationPath,
		in.Address(),
		base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "s%d:%s", server, in.company.secret)),
		len(body),
		body,
	)
}

// answerOf sends one prepared request, and returns the body of its success.
func answerOf(s *rig.Server, request []byte) string {
	s.TB.Helper()
	p := newProbe(s.TB, s.Address(), request, "")
	defer p.socket.Close()
	body, _ := p.send(s.TB)
	return body
}
