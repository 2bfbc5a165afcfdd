package oauth

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/authz/authz/internal/grant"
	"github.com/authz/authz/internal/wire"
)

const maxBody = 64 << 10

var (
	errMethod   = invalidRequest("Use POST.")
	errTooLarge = invalidRequest("The request body is larger than 64 KiB.")

	// RFC 8707 §2 and RFC 8693 §2.1 let these come more than once.
	repeatable  = []string{"resource", "audience"}
	credentials = []string{
		"client_secret",
		"client_assertion",
		"assertion",
		"subject_token",
		"actor_token",
		"code",
		"code_verifier",
		"device_code",
		"refresh_token",
		"token",
	}

	// A name of any other shape is not repeated back: it may be a stray token.
	parameterName = regexp.MustCompile(`^[a-z_]{1,30}$`)
)

// readForm returns the parameters of a request, less the empty ones.
func readForm(w http.ResponseWriter, r *http.Request) (url.Values, error) {
	if r.Method != http.MethodPost {
		return nil, errMethod
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, invalidRequest("The request body could not be read.")
	}
	if r.URL.RawQuery != "" && slices.ContainsFunc(credentials, r.URL.Query().Has) { // RFC 6749 §2.3.1
		return nil, invalidRequest("Send credentials in the body, never in the URL. Treat this one as leaked.")
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get(echo.HeaderContentType))
	if mediaType != echo.MIMEApplicationForm {
		return nil, invalidRequest(
			"Send the parameters in the body, as %s.",
			echo.MIMEApplicationForm,
		)
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, invalidRequest("The body is not a valid form. Percent-encode each value.")
	}
	if err := checkRepeats(dropEmpty(form)); err != nil {
		return nil, err
	}
	return form, nil
}

// dropEmpty removes the parameters that count as absent (RFC 6749 §3.1, §3.2).
func dropEmpty(form url.Values) url.Values {
	for name, values := range form {
		form[name] = slices.DeleteFunc(values, func(value string) bool { return value == "" })
		if len(form[name]) == 0 {
			delete(form, name)
		}
	}
	return form
}

func checkRepeats(form url.Values) error {
	for name, values := range form {
		switch {
		case len(values) == 1 || slices.Contains(repeatable, name):
		case parameterName.MatchString(name):
			return invalidRequest("The %s parameter is repeated. Send it once.", name)
		default:
			return invalidRequest("A parameter is repeated. Send each once.")
		}
	}
	return nil
}

// readRequest reads what every request may ask for: a resource and scopes.
func readRequest(client *grant.Client, form url.Values) (*grant.Request, error) {
	resource, err := OneURL("resource", form["resource"])
	scopes := wire.Scopes(form.Get("scope"))
	switch {
	case err != nil:
		return nil, err
	case form.Has("scope") && len(scopes) == 0:
		return nil, grant.Refuse(wire.InvalidScope, "The scope parameter is blank. Name scopes, or leave it out.")
	case form.Has("authorization_details"): // Ignoring it could give a wider token than was asked for (RFC 9396 §5).
		return nil, grant.Refuse(
			wire.InvalidAuthorizationDetails,
			"No type of authorization_details is supported. Use scope.",
		)
	}
	return &grant.Request{Client: client, Resource: resource, Scopes: scopes}, nil
}

// OneURL reads URLs that must all be spellings of one, and returns it in its
// canonical form, or "" if there are none. A token has one audience.
func OneURL(name string, values []string) (string, error) {
	var one string
	for _, value := range values {
		canonical, err := wire.CanonicalResource(value)
		if err != nil {
			return "", grant.Refuse(wire.InvalidTarget, "The %s %v.", name, err)
		}
		if one != "" && canonical != one {
			return "", grant.Refuse(
				wire.InvalidTarget,
				"The request names more than one %s. Ask for one token for each.",
				name,
			)
		}
		one = canonical
	}
	return one, nil
}
