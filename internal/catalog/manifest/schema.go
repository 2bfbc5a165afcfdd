package manifest

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-jose/go-jose/v4"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/wire"
)

const durationPattern = `^(\d+d|0|(\d+(\.\d+)?(h|m|s|ms))+)$`

// valueSchemas say what the Go types of values do not.
var valueSchemas = map[reflect.Type]huma.Schema{
	reflect.TypeFor[catalog.Duration](): {Pattern: durationPattern, Description: "Such as 90s, 5m, 1h or 7d."},
	reflect.TypeFor[catalog.Window]():   {Pattern: durationPattern, Description: "Such as 0s, 90s or 5m."},
	reflect.TypeFor[catalog.Moment](): {
		Pattern:     `^\d{4}-\d\d-\d\d(T.+)?$`,
		Description: "A date, meaning its end in UTC, or an RFC 3339 time.",
	},
	reflect.TypeFor[catalog.Secret](): {
		Description: "32 to 512 characters, or " + catalog.StoredMarker + " to keep the stored secret.",
	},
	reflect.TypeFor[catalog.SealedSecret](): {
		Description: "Up to 16 KiB, or " + catalog.StoredMarker + " to keep the stored secret.",
	},
	reflect.TypeFor[catalog.Rate](): {
		Pattern:     `^\d+ ?/ ?[smhd]$`,
		Description: "Such as 60/m, for each subject.",
	},
	reflect.TypeFor[catalog.Risk]():           choice(catalog.Read, catalog.Write, catalog.Destructive),
	reflect.TypeFor[catalog.Role]():           choice(catalog.Auditor, catalog.Approver, catalog.Owner),
	reflect.TypeFor[catalog.Effect]():         choice(catalog.Allow, catalog.Deny),
	reflect.TypeFor[catalog.UnknownClients](): choice(catalog.Review, catalog.Consent),
	reflect.TypeFor[catalog.Preset](): choice(
		catalog.Entra,
		catalog.Okta,
		catalog.Google,
		catalog.Keycloak,
		catalog.Auth0,
	),
	reflect.TypeFor[catalog.EventType]():       choice(catalog.EventTypes()...),
	reflect.TypeFor[catalog.Platform]():        choice(catalog.Platforms()...),
	reflect.TypeFor[catalog.UpstreamKind]():    choice(catalog.UpstreamKinds()...),
	reflect.TypeFor[catalog.AccountProvider](): choice(catalog.AccountProviders()...),
	reflect.TypeFor[catalog.Grant](): choice(
		catalog.GrantAuthorizationCode,
		catalog.GrantDeviceCode,
		catalog.GrantRefreshToken,
		catalog.GrantClientCredentials,
		catalog.GrantIDJAG,
		catalog.GrantTokenExchange,
	),
}

func choice[T ~string](words ...T) (schema huma.Schema) {
	for _, word := range words {
		schema.Enum = append(schema.Enum, string(word))
	}
	return schema
}

// AddSchemas describes every kind of object to a registry, which must not have met one yet.
func AddSchemas(registry huma.Registry) {
	registry.RegisterTypeAlias(reflect.TypeFor[jose.JSONWebKey](), reflect.TypeFor[map[string]json.RawMessage]())
	for _, kind := range catalog.Kinds() {
		t := reflect.TypeOf(kind.New())
		refine(registry, registry.Schema(t, true, ""), t)
	}
	for _, setting := range registry.Schema(reflect.TypeFor[catalog.Settings](), false, "").Properties {
		value := *setting
		*setting = huma.Schema{
			Description: value.Description,
			AnyOf:       []*huma.Schema{&value, {Enum: []any{defaultWord}}},
		}
	}
	// A SPIFFE bundle is a JWK Set with more members.
	registry.Schema(reflect.TypeFor[catalog.KeySet](), false, "").AdditionalProperties = true
	upstream := registry.Schema(reflect.TypeFor[catalog.Upstream](), false, "")
	upstream.Properties["algorithm"].Enum = choice(jose.ES256, jose.RS256).Enum
	upstream.Properties["client_auth"].Enum = choice(wire.AuthSecretBasic, wire.AuthSecretPost).Enum
}

func refine(registry huma.Registry, schema *huma.Schema, t reflect.Type) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if known, ok := valueSchemas[t]; ok {
		*schema, schema.Type = known, huma.TypeString
		return
	}
	if t.Kind() == reflect.Slice {
		refine(registry, schema.Items, t.Elem())
	}
	if schema.Ref == "" {
		return
	}
	object := registry.SchemaFromRef(schema.Ref)
	for field := range t.Fields() {
		if property := object.Properties[keyOf(field)]; property != nil {
			refine(registry, property, field.Type)
		}
	}
	if t == reflect.TypeFor[catalog.Server]() {
		object.AnyOf = []*huma.Schema{{Required: []string{"url"}}, {Required: []string{"backend"}}}
	}
	// A switch that is always written may still be left out.
	object.Required = slices.DeleteFunc(
		object.Required,
		func(key string) bool { return object.Properties[key].Type == huma.TypeBoolean },
	)
}

// SchemaIn describes a whole manifest, by reference to what AddSchemas gave a registry.
func SchemaIn(registry huma.Registry) *huma.Schema {
	schema := &huma.Schema{
		Title: "authz manifest", Type: huma.TypeObject, Required: []string{"version"}, AdditionalProperties: false,
		Properties: map[string]*huma.Schema{
			"version": {Enum: []any{1, "1"}},
			"tenant":  {Type: huma.TypeString, Pattern: tenantPattern.String()},
		},
	}
	for _, kind := range catalog.Kinds() {
		object := registry.Schema(reflect.TypeOf(kind.New()), true, "")
		if kind == catalog.TenantSettings {
			schema.Properties[string(kind)] = &huma.Schema{AnyOf: []*huma.Schema{object, {Type: "null"}}}
		} else {
			schema.Properties[string(kind)] = &huma.Schema{Type: huma.TypeArray, Nullable: true, Items: object}
		}
	}
	return schema
}

// Schema is the JSON Schema of a manifest as people write it, variables included.
func Schema() ([]byte, error) {
	registry := huma.NewMapRegistry("#/$defs/", huma.DefaultSchemaNamer)
	AddSchemas(registry)
	schema := SchemaIn(registry)
	allowSpellings(schema)
	for _, definition := range registry.Map() {
		allowSpellings(definition)
	}
	schema.Extensions = map[string]any{
		"$schema": "https://json-schema.org/draft/2020-12/schema",
		"$defs":   registry.Map(),
	}
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}

// allowSpellings admits what the reader does: a variable for any value, and text without its quotes.
func allowSpellings(schema *huma.Schema) {
	for _, property := range schema.Properties {
		allowSpellings(property)
	}
	for _, alternative := range schema.AnyOf {
		allowSpellings(alternative)
	}
	if schema.Items != nil {
		allowSpellings(schema.Items)
	}
	if values, ok := schema.AdditionalProperties.(*huma.Schema); ok {
		allowSpellings(values)
	}
	strict := *schema
	switch {
	case schema.Type == huma.TypeBoolean,
		schema.Type == huma.TypeString && (schema.Enum != nil || schema.Pattern != ""):
		*schema = huma.Schema{
			Description: strict.Description,
			AnyOf:       []*huma.Schema{&strict, {Type: huma.TypeString, Pattern: `\$\{[A-Za-z_]\w*\}`}},
		}
	case schema.Type == huma.TypeString:
		*schema = huma.Schema{
			Description: strict.Description,
			Extensions:  map[string]any{"type": []string{huma.TypeString, huma.TypeNumber, huma.TypeBoolean}},
		}
	}
}
