package openapi

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"dshnode/node/server"
)

// Reference returns the manual's page that lists every operation and shape of a document from Describe.
func Reference(doc *openapi3.T) string {
	var page strings.Builder
	page.WriteString("# The API's operations and shapes\n\n" +
		"This page is generated from the code, as is the OpenAPI file that a node serves at `/v1/openapi.yaml`.\n" +
		"[The API](../api.md) says how to connect, who may call what, and how errors look.\n")
	subject := ""
	for _, op := range server.Operations() {
		if op.Subject != subject {
			subject = op.Subject
			fmt.Fprintf(&page, "\n## %s\n", subject)
		}
		method, route, _ := strings.Cut(op.Route, " ")
		writeOperation(&page, op, doc.Paths.Value(route).GetOperation(method))
	}
	page.WriteString("\n## Shapes\n\nA field with a `?` may be left out.\n")
	for _, name := range slices.Sorted(maps.Keys(doc.Components.Schemas)) {
		writeShape(&page, name, doc.Components.Schemas[name].Value)
	}
	return page.String()
}

func writeOperation(w io.Writer, op server.Operation, described *openapi3.Operation) {
	who := map[server.Callers]string{server.PersonOnly: "the person", server.OwnSession: "the person, and that session", server.Anyone: "the person and agents"}
	fmt.Fprintf(w, "\n### `%s`\n\n%s For %s.", op.Route, op.Doc, who[op.Callers])
	if op.RunsOnPeer() {
		fmt.Fprint(w, " It can run on a peer.")
	}
	if op.OpenToGuests() {
		fmt.Fprint(w, " It is open to guests.")
	}
	fmt.Fprint(w, "\n\n")
	for _, p := range described.Parameters {
		if p.Value.In == "query" {
			fmt.Fprintf(w, "- `?%s=` (%s): %s\n", p.Value.Name, typeName(p.Value.Schema), p.Value.Description)
		}
	}
	if op.TakesBytes {
		fmt.Fprint(w, "- Body: the bytes as they are\n")
	} else if described.RequestBody != nil {
		fmt.Fprintf(w, "- Body: %s\n", typeName(described.RequestBody.Value.GetMediaType("application/json").Schema))
	}
	for _, status := range slices.Sorted(maps.Keys(described.Responses.Map())) {
		r, shape := described.Responses.Value(status).Value, ""
		if body := r.Content.Get("application/json"); body != nil {
			shape = ", " + typeName(body.Schema)
		}
		if status != "default" {
			fmt.Fprintf(w, "- %s%s: %s\n", status, shape, *r.Description)
		}
	}
}

func writeShape(w io.Writer, name string, schema *openapi3.Schema) {
	fmt.Fprintf(w, "\n### %s\n\n%s\n\n", name, schema.Description)
	if schema.Enum != nil {
		values := strings.Fields(strings.Trim(fmt.Sprint(schema.Enum), "[]"))
		fmt.Fprintf(w, "One of `%s`.\n", strings.Join(values, "`, `"))
		return
	}
	fmt.Fprint(w, "| Field | Type | |\n| --- | --- | --- |\n")
	for _, field := range slices.Sorted(maps.Keys(schema.Properties)) {
		property, doc := schema.Properties[field], ""
		if property.Ref == "" {
			doc = property.Value.Description
		}
		if !slices.Contains(schema.Required, field) {
			field += "?"
		}
		fmt.Fprintf(w, "| `%s` | %s | %s |\n", field, typeName(property), doc)
	}
}

func typeName(ref *openapi3.SchemaRef) string {
	switch schema := ref.Value; {
	case ref.Ref != "":
		name := path.Base(ref.Ref)
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	case schema.AllOf != nil:
		return typeName(schema.AllOf[0])
	case schema.OneOf != nil:
		return typeName(schema.OneOf[0]) + " or " + typeName(schema.OneOf[1])
	case schema.Items != nil:
		return "list of " + typeName(schema.Items)
	case schema.Format == "date-time":
		return "time"
	default:
		return schema.Type.Slice()[0]
	}
}
