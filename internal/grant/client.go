package grant

import (
	"cmp"

	"gorm.io/gorm"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

// Client is a client as a request finds it: its entry in the catalog, completed
// by what it says about itself.
type Client struct {
	*catalog.Client
	// Listing is the entry that approves it, or nil.
	Listing *catalog.Client
	// Registration is zero unless it registered itself as a public client. If an app covers that, the ID is the app's.
	Registration wire.Registration
	// OwnKeys says that the client, and no administrator, said where its keys are.
	OwnKeys bool
	// KeysOptional says that it may sign an assertion, but need not.
	KeysOptional bool
	// Keep, unless nil, stores its description for good. Only a person or a token
	// is a reason to, since anyone can name a client.
	Keep func(tx *gorm.DB) error
}

// IsPublic reports whether anyone can act as the client.
func (c *Client) IsPublic() bool { return c.KeysOptional || c.Client.IsPublic() }

// OwnID is the client_id that it sends. Codes and tokens are issued to that, and not to the whole of an app.
func (c *Client) OwnID() string { return cmp.Or(c.Registration.ClientID, c.ID) }

// OwnClient is the client of an enforcer in this process, which has no credentials to show.
// A served server's outlasts the server, so that its last calls can be reported.
func (a *Attempt) OwnClient(id string) (*Client, error) {
	listing := a.Catalog.Client(id)
	if catalog.IsServedClient(id) {
		listing = &catalog.Client{ID: id, Grants: []catalog.Grant{catalog.GrantTokenExchange}}
	} else if listing == nil || listing.IsPattern() || listing.IsPublic() {
		return nil, Refuse(wire.InvalidClient, "The enforcer's client is not listed, or is public.")
	}
	client := &Client{Client: listing, Listing: listing}
	a.SetClaimedClient(client)
	a.Proved(client)
	return client, nil
}
