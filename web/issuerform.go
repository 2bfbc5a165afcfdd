package web

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"

	"github.com/authz/authz/internal/catalog"
)

var issuerFormPage = newPage[*issuerForm]("issuerform.html", workloadsSection)

var reuseOptions = []option{{Value: "true", Label: "Each token works once"}, {Value: "false", Label: "A token can be used again"}}

type issuerForm struct {
	objectForm
	Name, Kind, Issuer, TrustDomain, JWKSURI, JWKS, CAFile, BearerFile, Audience, OwnerClaim, SingleUse, MaxAge field

	Reuse     []option
	Platforms []platformView
}

// newIssuerForm edits the named workload issuer, or with no name adds one.
func newIssuerForm(v *visit, editing string, values url.Values) *issuerForm {
	form := &issuerForm{
		objectForm: objectForm{Editing: editing, Version: values.Get("version"), Action: v.links.AddIssuer(), Back: v.links.Issuers()},
		Name:       fieldOf(values, "name"), Kind: fieldOf(values, "kind"), Issuer: fieldOf(values, "issuer"), TrustDomain: fieldOf(values, "trust_domain"),
		JWKSURI: fieldOf(values, "jwks_uri"), JWKS: fieldOf(values, "jwks"), CAFile: fieldOf(values, "ca_file"), BearerFile: fieldOf(values, "bearer_file"),
		Audience: fieldOf(values, "audience"), OwnerClaim: fieldOf(values, "owner_claim"), SingleUse: fieldOf(values, "single_use"), MaxAge: fieldOf(values, "max_age"),
		Platforms: platformViews(),
	}
	if editing != "" {
		form.Action, form.Back = v.links.Edit(catalog.Key{Kind: catalog.WorkloadIssuers, Name: editing}), v.links.Issuer(editing)
	}
	form.Reuse = choose(reuseOptions, form.SingleUse.Value)
	return form
}

func showAddIssuer(v *visit) error {
	form := newIssuerForm(v, "", nil)
	return issuerFormPage.renderForOwner(v, form.status(), form)
}

func showEditIssuer(v *visit) error {
	issuer, err := named[*catalog.WorkloadIssuer](v, catalog.WorkloadIssuers)
	if err != nil {
		return err
	}
	values := url.Values{
		"version": {v.catalog.Version(issuer.Key())}, "kind": {string(issuer.Kind)}, "issuer": {issuer.Issuer}, "trust_domain": {issuer.TrustDomain},
		"jwks_uri": {issuer.JWKSURI}, "ca_file": {issuer.CAFile}, "bearer_file": {issuer.BearerFile}, "audience": {issuer.Audience},
		"owner_claim": {issuer.OwnerClaim},
	}
	if issuer.JWKS != nil {
		keys, err := json.MarshalIndent(issuer.JWKS, "", "  ")
		if err != nil {
			return err
		}
		values.Set("jwks", string(keys))
	}
	if issuer.SingleUse != nil {
		values.Set("single_use", strconv.FormatBool(*issuer.SingleUse))
	}
	if issuer.MaxAge != 0 {
		values.Set("max_age", issuer.MaxAge.String())
	}
	form := newIssuerForm(v, issuer.Name, values)
	return issuerFormPage.renderForOwner(v, form.status(), form)
}

func (s *site) addIssuer(v *visit) error { return s.saveIssuer(v, catalog.WorkloadIssuer{}) }

func (s *site) editIssuer(v *visit) error {
	stored, err := named[*catalog.WorkloadIssuer](v, catalog.WorkloadIssuers)
	if err != nil {
		return err
	}
	return s.saveIssuer(v, *stored)
}

// saveIssuer writes the form over a copy, so that a key which the form lacks is kept.
func (s *site) saveIssuer(v *visit, issuer catalog.WorkloadIssuer) error {
	f := newIssuerForm(v, issuer.Name, v.form)
	issuer.Name, issuer.Kind = cmp.Or(issuer.Name, f.Name.Value), catalog.Platform(f.Kind.Value)
	issuer.Issuer, issuer.TrustDomain, issuer.Audience = f.Issuer.Value, f.TrustDomain.Value, f.Audience.Value
	issuer.JWKS, issuer.JWKSURI, issuer.CAFile, issuer.BearerFile = f.readKeys(), f.JWKSURI.Value, f.CAFile.Value, f.BearerFile.Value
	issuer.SingleUse, issuer.MaxAge, issuer.OwnerClaim = f.readSingleUse(), f.MaxAge.duration(), f.OwnerClaim.Value
	result, err := s.save(v, &f.objectForm, &issuer, []namedField{
		{&f.Name, "The name"}, {&f.Kind, "The platform"}, {&f.Issuer, "The issuer"}, {&f.TrustDomain, "The trust domain"},
		{&f.JWKSURI, "The URL"}, {&f.JWKS, "The key set"}, {&f.CAFile, "This file"}, {&f.BearerFile, "This file"},
		{&f.Audience, "The audience"}, {&f.OwnerClaim, "This claim"}, {&f.SingleUse, "This choice"}, {&f.MaxAge, "The age"},
	})
	switch {
	case err != nil:
		return err
	case result == nil:
		return issuerFormPage.renderForOwner(v, f.status(), f)
	default:
		return v.redirectAfter(result, v.links.Issuer(issuer.Name))
	}
}

func (f *issuerForm) readKeys() *catalog.KeySet {
	if f.JWKS.Value == "" {
		return nil
	}
	keys := new(catalog.KeySet)
	if keys.UnmarshalJSON([]byte(f.JWKS.Value)) != nil {
		f.JWKS.fault(`This is not a JWK Set. Paste JSON of the form {"keys": [...]}, with public keys.`)
		return nil
	}
	return keys
}

func (f *issuerForm) readSingleUse() *bool {
	if f.SingleUse.Value == "" {
		return nil
	}
	once, err := strconv.ParseBool(f.SingleUse.Value)
	if err != nil {
		f.SingleUse.fault("Choose one of the options.")
	}
	return &once
}
