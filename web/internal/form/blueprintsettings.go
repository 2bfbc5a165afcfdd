package form

import "github.com/authz/authz/internal/catalog"

// Settings is the form of the tenant's settings.
var Settings = Blueprint{
	Lead: "These hold for the whole tenant. A duration is written 90s, 5m, 1h or 7d, and an empty one is the default.",
	Parts: []Part{
		{Entries: []Entry{
			{
				Key:     "two_person_approval",
				Label:   "Two-person approval",
				Control: switchControl,
				Help: "A change that does not only narrow access waits for a second administrator. It takes two " +
					"owners.",
			},
			{Key: "unknown_clients", Label: "An app that is not listed", Control: selectControl, Options: []Option{
				{Label: "Default: is refused, and waits for review"},
				option(catalog.Review, "Is refused, and waits for review"),
				option(catalog.Consent, "Asks the person, for each server"),
			}},
			{
				Key:     "dynamic_registration",
				Label:   "Older apps may register themselves",
				Control: selectControl,
				Help:    "Registering gives an app no trust.",
				Options: yesOrNo("Default: yes"),
			},
			{
				Key:     "public_registry",
				Label:   "Publish the servers as an MCP registry",
				Control: selectControl,
				Help:    "Apps read it without credentials, so anyone who can reach authz sees their names and URLs.",
				Options: yesOrNo("Default: no"),
			},
			{
				Key:     "dpop_nonce",
				Label:   "Require a nonce in DPoP proofs",
				Control: switchControl,
				Help:    "A proof cannot then be made ahead of time.",
			},
		}},
		{Title: "How long things last", Entries: []Entry{
			{
				Key:     "identity_max_age",
				Label:   "A provider's word about a person",
				Example: "24h",
				Help:    "After this, they sign in again.",
			},
			{
				Key:   "standing_max_age",
				Label: "The same, for agents that act for them",
				Help:  "If empty, it is as above.",
			},
			{Key: "refresh_lifetime", Label: "An app's sign-in", Example: "30d"},
			{Key: "refresh_idle", Label: "An app's sign-in, unused", Example: "7d"},
			{
				Key:     "refresh_grace",
				Label:   "A refresh token that has been replaced",
				Example: "2m",
				Help:    "It lets an app retry.",
			},
			{
				Key:     "key_rotation",
				Label:   "A signing key",
				Example: "90d",
				Help:    "At least 2d. With 0s, keys change only when the operator rotates them.",
			},
			{
				Key:   "receipt_retention",
				Label: "A receipt",
				Help:  "At least 7d. Older ones are deleted for good. If empty, they are kept for ever.",
			},
		}},
	},
}

// Admins is the form of one role.
var Admins = Blueprint{
	Lead: "People sign in through your identity provider. A client or a workload uses the admin API.",
	Parts: []Part{{Entries: []Entry{
		{Key: "role", Control: keptControl},
		{Key: "who", Label: "Who has this role", Control: whoControl, Example: "user:ana@example.com", Help: whoHelp},
	}}},
}

// Provider is the form of an identity provider.
var Provider = Blueprint{
	Lead: "Your company's provider says who people are, and which groups they are in. authz keeps no passwords.",
	Parts: []Part{
		{Entries: []Entry{
			{
				Key:     "name",
				Example: FirstProviderName,
				Help:    "It is part of the redirect URL.",
			},
			{Key: "preset", Label: "Product", Control: selectControl, Options: []Option{
				{Label: "Another OpenID provider"},
				option(catalog.Entra, "Microsoft Entra ID"),
				option(catalog.Okta, "Okta"),
				option(catalog.Google, "Google Workspace"),
				option(catalog.Keycloak, "Keycloak"),
				option(catalog.Auth0, "Auth0"),
			}},
			{
				Key:     "issuer",
				Label:   "Issuer URL",
				Example: "https://example.okta.com",
				Help: "Entra's is https://login.microsoftonline.com/TENANT_ID/v2.0, Google's " +
					"https://accounts.google.com, and Keycloak's https://HOST/realms/REALM.",
			},
			{
				Key:     "email_domains",
				Label:   "Your email domains",
				Control: wordsControl,
				Example: "example.com",
				Help:    "An address outside these is ignored.",
			},
			{
				Key:      "groups_claim",
				Label:    "Claim that lists groups",
				Optional: true,
				Help:     "Usually groups. Leave it empty if the provider's tokens have none, as Google's do not.",
			},
		}},
		{
			Title: "Sign-in",
			Lead:  "Create a web application at the provider, and copy what it gives you.",
			Entries: []Entry{
				{
					Key:   "sso.client_id",
					Label: "Client ID",
					Help:  "Leave it empty if nobody signs in with this provider.",
				},
				{Key: "sso.client_secret", Label: "Client secret", Control: secretControl},
			},
		},
		{
			Title:  "SCIM",
			Lead:   "The provider pushes its users and groups, so that someone who leaves loses access at once.",
			Folded: true,
			Entries: []Entry{
				{
					Key:     "scim.token",
					Label:   "SCIM token",
					Control: secretControl,
					Help:    "Make one with openssl rand -hex 32, and give the provider the same.",
				},
				{Key: "scim.link", Label: "A SCIM user is the person whose", Control: selectControl, Options: []Option{
					{Label: "Default: subject claim is its externalId"},
					option(catalog.LinkExternalID, "Subject claim is its externalId"),
					option(catalog.LinkUserName, "Address is its userName"),
					option(catalog.LinkEmail, "Address is its primary email"),
				}},
			},
		},
		{
			Title: "Shared Signals",
			Lead: "The provider says when a session or a password can no longer be trusted, and that person's " +
				"grants end.",
			Folded: true,
			Entries: []Entry{
				{Key: "signals.accept", Label: "Accept its security events", Control: switchControl},
				{
					Key:      "signals.issuer",
					Label:    "Issuer of the events",
					Optional: true,
					Help:     "If empty, it is the provider's.",
				},
				{
					Key:      "signals.audience",
					Label:    "Audience of the events",
					Optional: true,
					Help:     "If empty: this server's issuer, or the URL that they are pushed to.",
				},
				{
					Key:      "signals.jwks_uri",
					Label:    "URL of the events' keys",
					Optional: true,
					Help:     "If empty, they are discovered.",
				},
			},
		},
		{
			Title:  "ID-JAGs",
			Lead:   "For a provider that supports Enterprise-Managed Authorization itself.",
			Folded: true,
			Entries: []Entry{
				{Key: "id_jag.accept", Label: "Accept its ID-JAGs", Control: switchControl},
				{
					Key:     "id_jag.reusable",
					Label:   "Let one be used again",
					Control: switchControl,
					Help:    "Until it expires.",
				},
				{
					Key:     "id_jag.link_by_email",
					Label:   "Match people by address",
					Control: switchControl,
					Help:    "Where its ID-JAGs name a person otherwise than its sign-ins do.",
				},
			},
		},
		{Title: "More", Folded: true, Entries: []Entry{
			{Key: "sso.label", Label: "Name on the sign-in button", Optional: true},
			{Key: "sso.scopes", Label: "More scopes to ask for", Control: wordsControl, Optional: true},
			{
				Key:      "subject_claim",
				Label:    "Claim that identifies a person",
				Optional: true,
				Help:     "If empty: sub, or for Entra oid.",
			},
			{
				Key:      "issuer_tenant",
				Label:    "Your tenant",
				Optional: true,
				Help:     "For an issuer that serves many companies, and says which in the claim tenant.",
			},
			{
				Key:      "jwks_uri",
				Label:    "URL of its keys",
				Optional: true,
				Help:     "If empty, they are discovered.",
			},
			publicKeys,
		}},
	},
}

// FirstProviderName is suggested, so that the set-up can show a redirect URL before there is a provider.
const FirstProviderName = "corp"
