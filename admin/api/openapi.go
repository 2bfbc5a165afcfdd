package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/manifest"
	"github.com/authz/authz/internal/mcp/fleet"
	"github.com/authz/authz/internal/tenant"
)

const (
	securityScheme = "adminToken"
	// issuerMark stands for the tenant's issuer in the one document that all tenants share.
	issuerMark = "https://issuer.invalid"
)

// mountDescriptions serves the OpenAPI document and the manifest's schema. They are the same for
// everyone and editors send no token, so they alone are open. Other methods go to the routes.
func (a *api) mountDescriptions(e *echo.Echo, routes echo.HandlerFunc, openAPI func() ([]byte, error)) {
	for name, generate := range map[string]func() ([]byte, error){
		"/openapi.json":         openAPI,
		"/manifest.schema.json": manifest.Schema,
	} {
		generated := sync.OnceValues(generate)
		e.Any(apiPath+name, func(c echo.Context) error {
			if method := c.Request().Method; method != http.MethodGet && method != http.MethodHead {
				return routes(c)
			}
			text, err := generated()
			if err != nil {
				a.writeProblem(c.Response(), c.Request(), err)
				return nil
			}
			quoted, _ := json.Marshal(tenant.From(c.Request().Context()).URL) // A string always encodes.
			return c.JSONBlob(http.StatusOK, bytes.ReplaceAll(text, []byte(issuerMark), quoted[1:len(quoted)-1]))
		})
	}
}

func describeAPI(document *huma.OpenAPI) {
	document.Info.Description = "Bodies may be JSON or YAML. Errors are RFC 9457 documents."
	document.Servers = []*huma.Server{{URL: issuerMark + apiPath}}
	document.Security = []map[string][]string{{securityScheme: {}}}
	document.Components.SecuritySchemes = map[string]*huma.SecurityScheme{securityScheme: {
		Type:         "http",
		Scheme:       "bearer",
		BearerFormat: "JWT",
		Description: "An access token for the resource " + issuerMark + tenant.AdminPath +
			", as authz token --admin prints it. A key-bound one goes as DPoP.",
	}}
	delete(document.Components.Schemas.Map(), "ErrorModel") // asOurProblem replaces huma's errors.
	delete(document.Components.Schemas.Map(), "ErrorDetail")
}

// newSchemaRegistry knows the catalog's types. A later type with a name that is taken gets its package's too.
func newSchemaRegistry() huma.Registry {
	owners := map[string]reflect.Type{"Problem": reflect.TypeFor[problemError]()}
	registry := huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		name := huma.DefaultSchemaNamer(t, hint)
		switch {
		case t == owners["Problem"]:
			return "Problem"
		case t.Kind() != reflect.Struct || t.Name() == "":
			return name
		case owners[name] != nil && owners[name] != t:
			return path.Base(t.PkgPath()) + "." + name
		}
		owners[name] = t
		return name
	})
	manifest.AddSchemas(registry)
	return registry
}

// describeOperation adds what huma cannot see: bodies that the manifest's reader takes, and the kind behind a
// catalog.Object.
func describeOperation(registry huma.Registry, operation *huma.Operation, output reflect.Type) {
	doc, kind := docFor(operation.Method, operation.Path), kindOf(operation.Path)
	operation.Summary, operation.Tags = doc.summary, []string{string(kind)}
	if body := operation.RequestBody; body != nil {
		body.Required = false // The route says what an empty one lacks, once the role is checked.
		if schema := requestSchema(registry, operation, doc); schema != nil {
			body.Content = map[string]*huma.MediaType{
				echo.MIMEApplicationJSON: {Schema: schema},
				mimeYAML:                 {Schema: schema},
			}
		}
	}
	success := operation.Responses[strconv.Itoa(operation.DefaultStatus)]
	if content := responseContent(registry, operation, output); content != nil {
		success.Content = content
	}
	delete(success.Headers, echo.HeaderContentType)
	if doc.alsoAnswers != 0 {
		operation.Responses[strconv.Itoa(doc.alsoAnswers)] = &huma.Response{
			Description: http.StatusText(doc.alsoAnswers),
			Headers:     success.Headers,
			Content:     success.Content,
		}
	}
	if doc.mayPropose {
		operation.Responses["202"] = &huma.Response{
			Description: "The change waits for a second person, as this proposal. Location names it too.",
			Content:     asJSON(registry.Schema(reflect.TypeFor[admin.Proposal](), true, "")),
		}
	}
	problem := map[string]*huma.MediaType{
		problemJSON: {Schema: registry.Schema(reflect.TypeFor[problemError](), true, "")},
	}
	operation.Responses["401"] = &huma.Response{
		Description: "The token is missing or is not valid here.",
		Content:     problem,
	}
	operation.Responses["403"] = &huma.Response{Description: "The caller lacks the role.", Content: problem}
	operation.Responses["default"] = &huma.Response{
		Description: "Any other error. A 422 lists each fault.",
		Content:     problem,
	}
}

func requestSchema(registry huma.Registry, operation *huma.Operation, doc routeDoc) *huma.Schema {
	switch kind := kindOf(operation.Path); {
	case doc.body != nil:
		return registry.Schema(doc.body, true, "")
	case operation.Path == "/apply" || operation.Path == "/replay":
		return manifest.SchemaIn(registry)
	case operation.Method == http.MethodPut && kind.New() != nil:
		object := *registry.Schema(reflect.TypeOf(kind.New()), false, "")
		// The path gives the name.
		object.Required = slices.DeleteFunc(
			slices.Clone(object.Required),
			func(key string) bool { return key == kind.NameField() },
		)
		return &object
	default:
		return nil
	}
}

// responseContent is nil where huma's own is right.
func responseContent(
	registry huma.Registry,
	operation *huma.Operation,
	output reflect.Type,
) map[string]*huma.MediaType {

	object := kindOf(operation.Path).New()
	switch body, _ := output.FieldByName("Body"); {
	case operation.Path == "/export":
		return map[string]*huma.MediaType{mimeYAML: {Schema: manifest.SchemaIn(registry)}}
	case output == reflect.TypeFor[fileAnswer]():
		content := asJSON(registry.Schema(reflect.TypeFor[fleet.ClientConfig](), true, ""))
		content[fleet.TOML] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
		return content
	case object == nil:
		return nil
	case body.Type == reflect.TypeFor[catalog.Object]():
		return asJSON(registry.Schema(reflect.TypeOf(object), true, ""))
	case body.Type == reflect.TypeFor[admin.Page[catalog.Object]]():
		return asJSON(
			&huma.Schema{
				Type:     huma.TypeObject,
				Required: []string{"items", "next"},
				Properties: map[string]*huma.Schema{
					"items": {
						Type:  huma.TypeArray,
						Items: registry.Schema(reflect.TypeOf(object), true, ""),
					},
					"next": {Type: huma.TypeString},
				},
			},
		)
	default:
		return nil
	}
}

func asJSON(schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{echo.MIMEApplicationJSON: {Schema: schema}}
}
