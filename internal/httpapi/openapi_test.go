package httpapi

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// strictDocument is the description, changed so that an answer may have no field that it leaves out.
func strictDocument(t *testing.T) *openapi3.T {
	document := must(openapi3.NewLoader().LoadFromData(openAPI))
	if err := document.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, named := range document.Components.Schemas {
		if parts := named.Value.AllOf; len(parts) > 1 { // closed, its parts would refuse each other's fields
			whole := openapi3.NewObjectSchema()
			for _, part := range parts {
				maps.Copy(whole.Properties, part.Value.Properties)
				whole.Required = append(whole.Required, part.Value.Required...)
			}
			*named.Value = *whole
		}
	}
	for _, named := range document.Components.Schemas {
		closeObjects(named.Value)
	}
	return document
}

func closeObjects(schema *openapi3.Schema) {
	if len(schema.Properties) > 0 && schema.AdditionalProperties.Schema == nil {
		schema.WithoutAdditionalProperties()
	}
	for _, property := range schema.Properties {
		closeObjects(property.Value)
	}
}

func expectSameNames(t *testing.T, what string, documented, served []string) {
	t.Helper()
	slices.Sort(documented)
	if slices.Sort(served); !slices.Equal(documented, served) {
		t.Errorf("%s: openapi.json has %q, and the code has %q", what, documented, served)
	}
}

func TestOpenAPIHasEveryRouteAndParameter(t *testing.T) {
	document := strictDocument(t)
	for _, r := range (api{}).routes() {
		path := document.Paths.Value(r.path)
		if path == nil || path.GetOperation(r.method) == nil {
			t.Errorf("openapi.json lacks %s %s", r.method, r.path)
			continue
		}
		var documented []string
		for _, parameter := range path.GetOperation(r.method).Parameters {
			if parameter.Value.In == openapi3.ParameterInQuery {
				documented = append(documented, parameter.Value.Name)
			}
		}
		expectSameNames(t, r.method+" "+r.path, documented, r.parameters)
	}
}

func tagsOf[T any]() (names []string) {
	for _, f := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Real answers cannot show a field that is left out, or is inside a null.
func TestOpenAPIHasEveryField(t *testing.T) {
	schemas := strictDocument(t).Components.Schemas
	for name, served := range map[string][]string{
		"Job": append(namesOf(jobFields), "files"), "Task": append(namesOf(taskFields), "files"), "Blob": tagsOf[blobView](), "File": tagsOf[fileView](),
		"Condition": namesOf(conditionFields), "QoS": namesOf(qosFields),
		"Result": tagsOf[resultView](), "Status": tagsOf[statusView](), "Forecast": tagsOf[forecastView](),
		"Waiting": tagsOf[waitingView](), "Tally": tagsOf[tallyView](), "TaskStatus": tagsOf[taskView](), "Worker": tagsOf[workerView](),
		"Stats": tagsOf[statsView](), "Sample": tagsOf[sampleView](), "Quantiles": tagsOf[quantilesView](),
		"LeaseRequest": namesOf(leaseFields), "Lease": tagsOf[leaseView](), "Slot": tagsOf[slotView](),
		"NewToken": namesOf(tokenFields), "Token": tagsOf[tokenView](), "ChangedToken": tagsOf[changedTokenView](),
		"Hold": tagsOf[holdView](), "Config": tagsOf[configView](), "ConfigChange": tagsOf[configChangeView](), "ConfigPatch": namesOf(configFields),
		"RetryChanges": namesOf(changeFields), "RetryPlan": tagsOf[retryPlanView](),
	} {
		expectSameNames(t, name, slices.Collect(maps.Keys(schemas[name].Value.Properties)), served)
	}
}
