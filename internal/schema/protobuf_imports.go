package schema

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	// Each of these registers a file of google/protobuf.
	_ "google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/apipb"
	_ "google.golang.org/protobuf/types/known/durationpb"
	_ "google.golang.org/protobuf/types/known/emptypb"
	_ "google.golang.org/protobuf/types/known/fieldmaskpb"
	_ "google.golang.org/protobuf/types/known/sourcecontextpb"
	_ "google.golang.org/protobuf/types/known/structpb"
	_ "google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/typepb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"
)

// A registry has some imports built in. It does not serve them, and a schema
// lists no reference for them.

// standardFile returns a file that comes with Protobuf, or nil.
func standardFile(path string) protoreflect.FileDescriptor {
	if !strings.HasPrefix(path, "google/protobuf/") {
		return nil
	}
	file, _ := protoregistry.GlobalFiles.FindFileByPath(path)
	return file
}

// builtInText returns one of the other files that Confluent's registry has
// built in, or "". As text they cost nothing until a schema imports them.
func builtInText(path string) string {
	const google, confluent = `syntax = "proto3"; package google.type; `, `syntax = "proto3"; package confluent.type; `
	switch path {
	case "confluent/meta.proto":
		// The file's options do not matter to decoding.
		return `syntax = "proto3"; package confluent;
			message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
			message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }`
	case "confluent/type/decimal.proto":
		return confluent + `message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`
	case "confluent/types/decimal.proto":
		// Confluent's Go and Python clients have the file under this path.
		return `syntax = "proto3"; import public "confluent/type/decimal.proto";`
	case "confluent/type/variant.proto":
		return confluent + `message Variant { bytes metadata = 1; bytes value = 2; }`
	case "google/type/calendar_period.proto":
		return google + `enum CalendarPeriod {
			CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3; MONTH = 4; QUARTER = 5; HALF = 6; YEAR = 7; }`
	case "google/type/color.proto":
		return google + `import "google/protobuf/wrappers.proto";
			message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }`
	case "google/type/date.proto":
		return google + `message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`
	case "google/type/datetime.proto":
		return google + `import "google/protobuf/duration.proto";
			message DateTime {
				int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5; int32 seconds = 6; int32 nanos = 7;
				oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
			message TimeZone { string id = 1; string version = 2; }`
	case "google/type/dayofweek.proto":
		return google + `enum DayOfWeek {
			DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4; FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }`
	case "google/type/decimal.proto":
		return google + `message Decimal { string value = 1; }`
	case "google/type/expr.proto":
		return google + `message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }`
	case "google/type/fraction.proto":
		return google + `message Fraction { int64 numerator = 1; int64 denominator = 2; }`
	case "google/type/interval.proto":
		return google + `import "google/protobuf/timestamp.proto";
			message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }`
	case "google/type/latlng.proto":
		return google + `message LatLng { double latitude = 1; double longitude = 2; }`
	case "google/type/localized_text.proto":
		return google + `message LocalizedText { string text = 1; string language_code = 2; }`
	case "google/type/money.proto":
		return google + `message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`
	case "google/type/month.proto":
		return google + `enum Month {
			MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5; JUNE = 6;
			JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }`
	case "google/type/phone_number.proto":
		return google + `message PhoneNumber {
			message ShortCode { string region_code = 1; string number = 2; }
			oneof kind { string e164_number = 1; ShortCode short_code = 2; }
			string extension = 3; }`
	case "google/type/postal_address.proto":
		return google + `message PostalAddress {
			int32 revision = 1; string region_code = 2; string language_code = 3; string postal_code = 4; string sorting_code = 5;
			string administrative_area = 6; string locality = 7; string sublocality = 8;
			repeated string address_lines = 9; repeated string recipients = 10; string organization = 11; }`
	case "google/type/quaternion.proto":
		return google + `message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }`
	case "google/type/timeofday.proto":
		return google + `message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`
	}
	return ""
}

// ProtobufImports returns the paths that a .proto file imports, apart from those that are
// built in. A text that cannot be parsed has none.
func ProtobufImports(text string) []string {
	file, err := parseProto("schema", text)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(file.Dependency, func(path string) bool { return standardFile(path) != nil || builtInText(path) != "" })
}
