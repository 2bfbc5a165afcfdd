package login

import (
	"html/template"
	"net/http"

	"github.com/authz/authz/oauth"
	"github.com/authz/authz/web/internal/ui"
)

var waitingPage = ui.NewPage[waitingView](templates, "waiting.html", ui.NoSection)

// waitingView is the page of a client that is not approved. Its script asks for the same page, which costs
// no receipt and queues nothing, and makes the request again only once the client would be let in.
type waitingView struct {
	Queued, Admitted bool
	Polls            string
	// These are empty in the answer to a poll.
	Again, Receipt string
	Return         template.URL
	ReturnHost     string
}

func (p authorizationPages) waitingPath() string { return p.path() + "/waiting" }

func (p authorizationPages) newWaitingView(v *ui.Visit, client string, state oauth.ReviewState) waitingView {
	return waitingView{
		Queued:   state == oauth.Queued,
		Admitted: state == oauth.Admitted,
		Polls:    ui.WithParam(v.Tenant.Path+p.waitingPath(), "client_id", client),
	}
}

func (p authorizationPages) showWaiting(v *ui.Visit, outcome oauth.Outcome, query string) error {
	stop, state := outcome.Stop, oauth.NotQueued
	if stop.Queued {
		state = oauth.Queued
	}
	view := p.newWaitingView(v, stop.Client, state)
	view.Again = v.Tenant.Path + p.path() + "?" + query
	view.Receipt = outcome.Receipt
	view.Return = returnOf(stop)
	view.ReturnHost = stop.ReturnHost
	v.AllowPolling()
	return waitingPage.Render(v, http.StatusForbidden, view)
}

// pollWaiting tells a person who is signed in no more than an authorization request would. It begins no sign-in.
func (p authorizationPages) pollWaiting(v *ui.Visit) error {
	if err := p.ResumePerson(v); err != nil {
		return err
	}
	if v.Person == nil {
		return ui.NewError(http.StatusForbidden, "You are not signed in", "Connect again from your app.")
	}
	client := v.Query("client_id")
	state, err := p.Issuer.Clients.ReviewOf(v, v.Tenant, v.Catalog, client)
	if err != nil {
		return err
	}
	v.AllowPolling()
	return waitingPage.Show(v, p.newWaitingView(v, client, state))
}
