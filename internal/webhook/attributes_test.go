package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

// attributesSeen is what the CloudEvents SDK reads from a record in a format.
func attributesSeen(t *testing.T, format config.WebhookFormat, value string, headers []string) map[string]string {
	t.Helper()
	to, err := parseEndpoint("http://app/", "")
	if err != nil {
		t.Fatal(err)
	}
	to.source = "/topics/orders"
	request, body := onTheWire(t, format, to, valued(value, headers...))
	e := eventIn(t, withBody(request, body))
	got := map[string]string{
		"specversion": e.SpecVersion(), "id": e.ID(), "source": e.Source(), "type": e.Type(),
		"datacontenttype": e.DataContentType(), "dataschema": e.DataSchema(), "data": string(e.Data()),
	}
	// The SDK does not undo the percent-encoding of a header.
	got["subject"], _ = url.PathUnescape(e.Subject())
	if !e.Time().IsZero() {
		got["time"] = e.Time().UTC().Format(time.RFC3339Nano)
	}
	for name, value := range e.Extensions() {
		if !ownExtension(name) || name == "sidecarunmapped" {
			got[name] = fmt.Sprint(value)
		}
	}
	got["sidecarunmapped"] = cmp.Or(got["sidecarunmapped"], request.Header.Get("Sidecar-Unmapped"))
	maps.DeleteFunc(got, func(_, value string) bool { return value == "" })
	return got
}

func TestWhatProducersWriteReachesTheApp(t *testing.T) {
	t.Parallel()
	type attributes = map[string]string
	const avro, structured = "application/avro", `{"specversion":"1.0","id":"i","source":"/s","type":"t","datacontenttype":"application/json","data":1}`
	event := func(more ...string) []string {
		return slices.Concat([]string{"ce_specversion", "1.0", "ce_id", "i", "ce_source", "/s", "ce_type", "t"}, more)
	}
	for name, c := range map[string]struct {
		value   string
		headers []string
		// want holds what differs from the event above, with the JSON value 1.
		want attributes
	}{
		"type in ce_datacontenttype": {"1", event("ce_datacontenttype", avro, "contentType", typeJSON), attributes{"datacontenttype": avro}},
		"type in contentType":        {"1", event("contentType", `"`+avro+`"`), attributes{"datacontenttype": avro}},
		"type twice":                 {"1", event("content-type", avro, "ce_datacontenttype", avro), attributes{"datacontenttype": avro}},
		"types that differ": {"1", event("content-type", avro, "ce_datacontenttype", "a/b"),
			attributes{"datacontenttype": avro, "sidecarunmapped": "ce_datacontenttype"}},
		"binary mode that calls itself structured": {"1", event("content-type", typeEvent, "ce_datacontenttype", avro),
			attributes{"datacontenttype": avro, "sidecarunmapped": "content-type"}},

		"HTTP's prefix": {"1", []string{"ce-specversion", "1.0", "Ce-Id", "i", "ce-source", "/s", "ce-type", "t"}, nil},
		"other spellings": {"1", event("ce_partitionKey", "k", "CE_TENANT_ID", "7", "ce-id", "other", "ce-type", "t"),
			attributes{"partitionkey": "k", "tenantid": "7", "sidecarunmapped": "ce-id"}},
		"all as JSON": {"1", []string{"ce_specversion", `"1.0"`, "ce_id", `"i"`, "ce_source", `"/s"`, "ce_type", `"t"`, "content-type", `"application/json"`}, nil},
		"Java's objects as JSON": {"1", []string{
			"ce_specversion", "1.0", "ce_id", `"i"`, "ce_source", `"https://shop/"`, "ce_type", "t", "ce_time", "1700000000.250000000", "ce_subject", `"q"`,
			"spring_json_header_types", `{"ce_id":"java.util.UUID","ce_subject":"java.lang.String"}`,
		}, attributes{"source": "https://shop/", "time": "2023-11-14T22:13:20.25Z", "subject": `"q"`}},

		"a release as the version": {"1", event("ce_specversion", "1.0.2")[2:], nil},
		"version 0.3": {"\xff", event("ce_specversion", "0.3", "ce_schemaurl", "/v1")[2:],
			attributes{"specversion": "0.3", "dataschema": "/v1", "datacontenttype": typeBytes, "data": "\xff"}},
		"only an id and a type": {"1", []string{"ce_id", "i", "ce_type", "t"}, attributes{"source": "/topics/orders", "time": "2023-11-14T22:13:20.123Z"}},
		"values that are invalid": {"1", event("ce_time", "2024-01-01T10:00:00", "ce_dataschema", "v1", "ce_trace", "a\nb", "ce_kafkakey", "k", "ce_a b", ""),
			attributes{"sidecarunmapped": "ce_a%20b,ce_dataschema,ce_kafkakey,ce_time,ce_trace"}},

		"structured, by contentType": {structured, []string{"contentType", typeEvent, "ce_datacontenttype", typeJSON}, nil},
		"structured, type in quotes": {structured, []string{"content-type", `"` + typeEvent + `"`}, nil},
		"structured, with headers":   {structured, event("content-type", typeEvent, "ce_region", "eu"), attributes{"sidecarunmapped": "ce_region"}},
	} {
		want := attributes{"specversion": "1.0", "id": "i", "source": "/s", "type": "t", "datacontenttype": typeJSON, "data": "1"}
		maps.Copy(want, c.want)
		for _, format := range formats {
			equal(t, name+", as "+string(format), attributesSeen(t, format, c.value, c.headers), want)
		}
	}
}

func TestTimesAsProducersWriteThem(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		"2024-01-01T10:00:00.120+01:00":           "2024-01-01T10:00:00.120+01:00",
		"2024-01-01T10:00Z":                       "2024-01-01T10:00:00Z",
		"2024-01-01t10:00:00z":                    "2024-01-01T10:00:00Z",
		"2024-01-01 10:00:00.5+00:00":             "2024-01-01T10:00:00.5Z",
		"2024-01-01T10:00:00.000+0100":            "2024-01-01T10:00:00+01:00",
		"2024-01-01T10:00:00+01:00[Europe/Paris]": "2024-01-01T10:00:00+01:00",
		"2024-01-01T10:00:00,5+01:00":             "2024-01-01T10:00:00.5+01:00",
		"2024-01-01T9:00:00Z":                     "2024-01-01T09:00:00Z",
		"1700000000":                              "2023-11-14T22:13:20Z",
		"1700000000123":                           "2023-11-14T22:13:20.123Z",
		"1700000000.000000001":                    "2023-11-14T22:13:20.000000001Z",

		"2024-01-01T10:00:00": "", "2024-01-01": "", "20240101": "", "yesterday": "", "": "",
	} {
		got, _ := asRFC3339(written)
		equal(t, written, got, want)
	}
}

func TestSourceThatIsNoURIIsEncoded(t *testing.T) {
	t.Parallel()
	got := attributesSeen(t, config.FormatStructured, "1", []string{"ce_source", "10.0.0.1:80/shop"})
	equal(t, "source", got["source"], "10.0.0.1%3A80%2Fshop")
}
