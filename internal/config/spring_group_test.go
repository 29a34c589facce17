package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Another group than the app's has other offsets, so it repeats or skips records. The
// groups that these tests expect are those that Spring Boot 3.4 binds.

const springGroup = "spring.kafka.consumer.group-id"

// springArgs writes a file in which GROUP stands for Spring's key.
func springArgs(t *testing.T, name, text string) string {
	return "--brokers b " + withSpring(t, name, strings.ReplaceAll(text, "GROUP", springGroup))
}

func wantGroups(t *testing.T, name string, groups map[string]string, environ ...string) {
	t.Helper()
	for text, want := range groups {
		same(t, []string{text, load(t, springArgs(t, name, text), environ...).Subscriptions[0].Group}, []string{text, want})
	}
}

func TestADotIsNoDashToSpring(t *testing.T) {
	wantGroups(t, "a.properties", map[string]string{
		"app.group-id=a\napp.group.id=b\nGROUP=${app.group-id}": "a",
		"app.group.id=b\nGROUP=${app.group-id:a}":               "a",
		"app.groupId=a\nGROUP=${app.group-id:b}":                "a",
		"app.group-id=b\nGROUP=${app.groupId:a}":                "a",
	})
	cfg := load(t, springArgs(t, "a.properties", "GROUP=a\nspring.kafka.consumer.group.id=b\nspring.kafka.consumer.auto.offset.reset=earliest"))
	same(t, []any{cfg.Subscriptions[0].Group, cfg.Subscriptions[0].Start.Kind}, []any{"a", StartNone})
	wantWarnings(t, cfg, "the nearest is spring.kafka.consumer.group-id", "the nearest is spring.kafka.consumer.auto-offset-reset")
	wantWarnings(t, load(t, springArgs(t, "a.properties", "GROUP=a"), "SPRING_KAFKA_CONSUMER_GROUP_ID=b"))
}

func TestKafkasOwnNamesFollowSpringsProfiles(t *testing.T) {
	const forTests = "\n#---\nspring.config.activate.on-profile=test\ngroup.id=test"
	wantGroups(t, "a.properties", map[string]string{
		"group.id=a\nGROUP=${group.id}-v2":         "a-v2",
		"group.id=a\nGROUP=${group.id}" + forTests: "a",
		"group.id=a" + forTests:                    "a",
	})
	wantGroups(t, "a.properties", map[string]string{"group.id=a\nGROUP=${group.id}": "b"}, "GROUP_ID=b")

	for _, common := range []string{springGroup + "=${group.id}", "spring.application.name=a"} {
		path := write(t, "application.properties", "group.id=dev\n"+common)
		must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "application-prod.properties"), []byte("group.id=prod"), 0o600))
		same(t, load(t, "--brokers b --topic t --kafka-config "+path, "SPRING_PROFILES_ACTIVE=prod").Subscriptions[0].Group, "prod")
	}
}

func TestEverySpellingOfASpringVariableCounts(t *testing.T) {
	for _, name := range []string{springGroup, "spring_kafka_consumer_group_id"} {
		wantGroups(t, "a.properties", map[string]string{"GROUP=a": "b"}, name+"=b")
	}
	for _, name := range []string{"SPRING_APPLICATION_JSON", "SPRING_CONFIG_LOCATION", "SPRING_CONFIG_ADDITIONAL_LOCATION", "SPRING_CONFIG_NAME"} {
		wantWarnings(t, load(t, springArgs(t, "a.properties", "GROUP=a"), name+"=b"), name+": is not followed")
	}
}

func TestAGroupThatIsNotFilledInIsRefused(t *testing.T) {
	refused(t, springArgs(t, "a.yml", "GROUP: @project.artifactId@-consumer"), "is not filled in")
	refused(t, springArgs(t, "a.yml", "GROUP: a"), "is not filled in", "SPRING_KAFKA_CONSUMER_GROUP_ID=${spring.application.name}-eu")
	wantGroups(t, "a.yml", map[string]string{"GROUP: payouts@eu": "payouts@eu"})
}

func TestSpringRewritesYAMLsNumbersAndBooleans(t *testing.T) {
	for typed, want := range map[string]string{
		"1.10": "1.1", "2.0": "2.0", "01": "1", "010": "8", "09": "09", "1_000": "1000", "1e3": "1000.0", "0o7": "0o7",
		"no": "false", "On": "true", "'1.10'": "1.10", "!!str 01": "01", "1.2.0": "1.2.0", "2024-01-01": "2024-01-01",
	} {
		wantGroups(t, "a.yml", map[string]string{"GROUP: app-${version}\nversion: " + typed: "app-" + want})
	}
	for _, typed := range []string{"12e45", "12:30"} {
		refused(t, springArgs(t, "a.yml", "GROUP: "+typed), "for a number")
	}
}

func TestAMergeKeyGivesWholeValues(t *testing.T) {
	const anchors = "x: &x {consumer: {properties: {group.id: x}}}\ny: &y {consumer: {group-id: a}}\n"
	wantGroups(t, "a.yml", map[string]string{
		anchors + "spring.kafka: {<<: *x, consumer: {group-id: a}}": "a",
		anchors + "spring.kafka: {<<: [*y, *x]}":                    "a",
		anchors + "spring.kafka: {<<: {<<: *x}}":                    "x",
	})
}

func TestLinesThatOnlyLookJoinedOrApart(t *testing.T) {
	const common, dev = "GROUP=a\n#---\n", "spring.config.activate.on-profile=dev\nGROUP=dev\n"
	const prod = "spring.config.activate.on-profile=prod\nGROUP=prod"
	wantGroups(t, "a.properties", map[string]string{
		"GROUP=a\napp.separator=\\ \nGROUP=b":    "b",
		"GROUP=pay\\ \n  outs":                   "payouts",
		common + dev + "#---\n" + prod:           "dev",
		common + dev + "#---\n# Live\n" + prod:   "a",
		common + dev + "#---\n\n# Live\n" + prod: "a",
		common + dev + "# Live\n#---\n" + prod:   "a",
		common + dev + "# Live\n\n#---\n" + prod: "dev",
		common + dev + "! Live\n#---\n" + prod:   "dev",
		common + dev + "  #---\n" + prod:         "a",
	}, "SPRING_PROFILES_ACTIVE=dev")
}

func TestNoProfileIsPassedOver(t *testing.T) {
	const other = "\n---\nGROUP: b\nspring.config.activate.on-profile: "
	wantGroups(t, "a.yml", map[string]string{
		"GROUP: a\nspring.profiles.include: kafka" + other + "kafka": "b",
		"GROUP: a\nlive: eu" + other + "${live}":                     "b",
	}, "SPRING_PROFILES_INCLUDE=eu")

	const byProfile = "name: dev\nGROUP: ${name}\n---\nspring.config.activate.on-profile: prod\n"
	wantWarnings(t, load(t, springArgs(t, "a.yml", byProfile+"name: prod")), "a.yml:4: this document has no effect")
	wantWarnings(t, load(t, springArgs(t, "a.yml", byProfile+"server.port: 80")))
}

func TestABindingsGroupIsNamed(t *testing.T) {
	cfg := load(t, springArgs(t, "a.properties", "GROUP=a\nspring.cloud.stream.bindings.pay-in-0.group=b"))
	wantWarnings(t, cfg, "bindings.pay-in-0.group: is not read")
	wantWarnings(t, load(t, springArgs(t, "a.properties", "spring.cloud.stream.kafka.binder.brokers=b\nspring.cloud.stream.default.group=b")+" --group b"))
}

func TestKafkasOwnNameInAnInactiveDocument(t *testing.T) {
	const text = "group.id=dev\nspring.kafka.client-id=c\n#---\nspring.config.activate.on-profile=prod\ngroup.id=prod\n"
	wantWarnings(t, load(t, springArgs(t, "a.properties", text)), "a.properties:4: this document has no effect")
	wantGroups(t, "a.properties", map[string]string{text + "group.id=prod-v2": "dev"})
}
