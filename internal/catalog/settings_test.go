package catalog_test

import (
	"encoding/json"
	"testing"

	"github.com/authz/authz/internal/catalog"
)

func TestSettingsThatAreLeftOutHaveTheirDefaults(t *testing.T) {
	const (
		defaults = `{"unknown_clients":"review","dynamic_registration":true,"public_registry":false,` +
			`"refresh_grace":"2m","refresh_idle":"7d",` +
			`"refresh_lifetime":"30d","identity_max_age":"24h","dpop_nonce":false,` +
			`"two_person_approval":false,"key_rotation":"90d"}`
		own = `{"unknown_clients":"consent","dynamic_registration":false,"public_registry":true,` +
			`"refresh_grace":"0s","refresh_idle":"1m30s",` +
			`"refresh_lifetime":"366d","identity_max_age":"36h","dpop_nonce":true,` +
			`"two_person_approval":true,"key_rotation":"0s"}`
	)
	changed := apply(t, catalog.Empty(), "settings: "+own)
	for name, test := range map[string]struct {
		catalog *catalog.Snapshot
		want    string
	}{
		"none":                      {catalog.Empty(), defaults},
		"all":                       {changed, own},
		"a manifest without any":    {apply(t, changed, company), own},
		"new ones replace them all": {apply(t, changed, "settings: {refresh_grace: 120s}"), defaults},
	} {
		if got, err := json.Marshal(test.catalog.Settings()); err != nil || string(got) != test.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestFaultsOfTheSettings(t *testing.T) {
	for _, test := range []struct{ fields, message, hint string }{
		{"unknown_clients: allow", `unknown_clients "allow" is not known`, "review, consent"},
		{"unknown_client: review", "is not a known key", `Did you mean "unknown_clients"?`},
		{"dynamic_registration: sometimes", "dynamic_registration", "true"},
		{"refresh_grace: 61m", "refresh_grace is longer than 1h", "2m"},
		{"key_rotation: 47h", "key_rotation is shorter than 2d", "0s"},
		{"key_rotation: 367d", "key_rotation is longer than 366d", "Shorten"},
		{"refresh_grace: -1s", "not a duration in whole seconds", "0s"},
		{"refresh_grace: 1500ms", "not a duration in whole seconds", "0s"},
		{"refresh_idle: 0d", "one or more whole seconds", "7d"},
		{"refresh_idle: 1.5d", "one or more whole seconds", "7d"},
		{"refresh_idle: 213504d", "one or more whole seconds", "7d"},
		{"refresh_idle: 367d", "refresh_idle is longer than 366d", "Shorten"},
		{"refresh_lifetime: 65535d", "refresh_lifetime is longer than 366d", "Shorten"},
		{"identity_max_age: 9000h", "identity_max_age is longer than 366d", "Shorten"},
	} {
		t.Run(test.fields, func(t *testing.T) {
			_, faults := try(catalog.Empty(), "settings:\n  "+test.fields)
			wantFault(t, faults, test.message, test.hint)
			if faults[0].Line != 3 {
				t.Errorf("got line %d, want 3", faults[0].Line)
			}
		})
	}
	_, faults := catalog.Empty().
		With(catalog.Edit{Put: append(read("settings: {}").Objects, read("settings: {}").Objects...)}, site)
	wantFault(t, faults, "are given twice", "one manifest")
}
