// Package openapi describes the API: it generates the OpenAPI file and the reference from the server's
// declarations, and from the comments of package api. No node links it. To write both files anew:
//
//	go test ./node/server/openapi -update
package openapi

import (
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"dshnode/node/api"
	"dshnode/node/server"
)

const introduction = "The local API of one node, on the Unix socket that `dshnode status` names.\n\n" +
	"A request with no Authorization header is the node's person's. One with a session's token is that agent's. " +
	"`x-callers` says who may use an operation: the `person` alone, also an agent for its `own session`, or `anyone`.\n\n" +
	"The person may send an operation that is marked `x-on-peer` with the header `Dshnode-On`, whose value is a peer's " +
	"id or name, percent-encoded. That peer then runs it, if it has given this node the grant manage.\n\n" +
	"A guest reaches the room's owner with its pass, and may use only the operations that are marked `x-guests`.\n\n" +
	"An agent that was woken from a shared room, or directly by a peer without the grant wake, is confined to that room " +
	"or sender. Its other reads are `forbidden`, and its other writes are answered with 202 and the error `held`."

const heldDoc = "With the error `held`, an agent's write is stored, and is done once if the person allows it."

var callers = map[server.Callers]string{server.PersonOnly: "person", server.OwnSession: "own session", server.Anyone: "anyone"}

// Describe returns the API as an OpenAPI document. apiDir is the folder of package api's source.
func Describe(apiDir string) (*openapi3.T, error) {
	shapes, err := readShapes(apiDir)
	if err != nil {
		return nil, err
	}
	token := openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer").WithDescription("The DSHNODE_TOKEN of an agent's turn.")
	doc := &openapi3.T{
		OpenAPI:  "3.0.3",
		Info:     &openapi3.Info{Title: "dshnode", Version: "1", Description: introduction},
		Security: openapi3.SecurityRequirements{{}, {"sessionToken": {}}},
		Components: &openapi3.Components{
			Schemas: shapes.named, SecuritySchemes: openapi3.SecuritySchemes{"sessionToken": {Value: token}},
		},
	}
	for _, op := range server.Operations() {
		method, path, _ := strings.Cut(op.Route, " ")
		doc.AddOperation(path, method, shapes.operation(op))
	}
	shapes.of(reflect.TypeFor[api.Change]()) // these two are only in streams
	shapes.of(reflect.TypeFor[api.Notice]())
	return doc, nil
}

func (s shapes) operation(op server.Operation) *openapi3.Operation {
	summary, more, _ := strings.Cut(op.Doc, ". ")
	described := &openapi3.Operation{
		OperationID: op.ID, Summary: strings.TrimSuffix(summary, "."), Description: more, Tags: []string{op.Subject},
		Extensions: map[string]any{"x-callers": callers[op.Callers]}, Responses: s.responses(op),
	}
	if op.RunsOnPeer() {
		described.Extensions["x-on-peer"] = true
	}
	if op.OpenToGuests() {
		described.Extensions["x-guests"] = true
	}
	if op.TakesBytes {
		content := openapi3.NewContentWithSchema(nil, []string{server.Bytes})
		described.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithContent(content)}
	}
	for _, p := range server.Parameters(op.Input) {
		if p.In == "body" {
			described.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithRequired(true).WithJSONSchemaRef(s.of(p.Type))}
			continue
		}
		described.AddParameter(&openapi3.Parameter{Name: p.Name, In: p.In, Required: p.In == "path", Description: p.Doc, Schema: s.of(p.Type)})
	}
	return described
}

func (s shapes) responses(op server.Operation) *openapi3.Responses {
	refusal := s.of(reflect.TypeFor[api.ErrorBody]())
	all := openapi3.NewResponses(openapi3.WithName("default",
		openapi3.NewResponse().WithDescription("The request was refused, or failed.").WithJSONSchemaRef(refusal)))
	add := func(status int, r *openapi3.Response) { all.Set(strconv.Itoa(status), &openapi3.ResponseRef{Value: r}) }
	if op.Holds {
		add(http.StatusAccepted, openapi3.NewResponse().WithDescription(heldDoc).WithJSONSchemaRef(refusal))
	}
	for _, answer := range op.Answers {
		r := openapi3.NewResponse().WithDescription(answer.Doc)
		switch {
		case answer.Status == http.StatusNoContent:
		case op.Media != nil:
			r.WithContent(openapi3.NewContentWithSchema(nil, op.Media))
		case answer.Status == http.StatusAccepted && op.Holds:
			r.WithDescription(answer.Doc + " " + heldDoc).WithJSONSchema(&openapi3.Schema{OneOf: openapi3.SchemaRefs{s.of(op.Output), refusal}})
		default:
			r.WithJSONSchemaRef(s.of(op.Output))
		}
		add(answer.Status, r)
	}
	return all
}
