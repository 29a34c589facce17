package offsets

import (
	"fmt"
	"strings"
	"testing"
)

// padded lays rows out as Kafka's tool does for --reset-offsets.
func padded(end string, rows ...string) string {
	var text strings.Builder
	for _, row := range rows {
		for field := range strings.FieldsSeq(row) {
			fmt.Fprintf(&text, "%-15s ", field)
		}
		text.WriteString(end)
	}
	return text.String()
}

func TestEveryFormOfTheToolsOutputIsReadAsPasted(t *testing.T) {
	const (
		state   = "\nGROUP COORDINATOR (ID) ASSIGNMENT-STRATEGY STATE #MEMBERS\npayouts kafka:9092 (1) range Stable 1\n"
		members = "\nGROUP CONSUMER-ID HOST CLIENT-ID #PARTITIONS ASSIGNMENT\npayouts app-1f /::1 refunds 3 refunds(0,1,2)\n"
	)
	reset := []string{"GROUP TOPIC PARTITION NEW-OFFSET", "payouts refunds 0 120", "payouts refunds 2 7"}
	forms := map[string]string{
		"describe": describe,
		"describe, without the group": "TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n" +
			"refunds 0 120 150 30 - - -\nrefunds 2 7 7 0 app-1f /::1 app\n- - - - - app-2e /::1 app\n",
		"describe --verbose": "GROUP TOPIC PARTITION LEADER-EPOCH CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n" +
			"payouts refunds 0 3 120 150 30 - - -\npayouts refunds 2 - 7 7 0 - - -\n",
		"describe --all-groups": "\nError: Consumer group 'gone' does not exist.\n" + header + "audit refunds 0 99 150 51 - - -\n" +
			"\nConsumer group 'payouts' has no active members.\n" + describe,
		"beside --state and --members": state + describe + members,
		"through grep":                 "payouts \x1b[01;31m\x1b[Krefunds\x1b[m\x1b[K 1 - 0 - - - -\npayouts refunds 0 120 150 30 - - -\npayouts refunds 2 7 7 0 - - -\n",
		"through grep, --verbose":      "payouts refunds 0 3 120 150 30 - - -\npayouts refunds 2 0 7 7 0 - - -\n",
		"from a container's log":       "kafka-1  | " + strings.ReplaceAll(describe, "\n", "\nkafka-1  | ") + "\n",
		"reset":                        "WARN: No action will be performed as the --execute option is missing.\n\n" + padded("\n", reset...),
		"reset, without the group":     padded("\n", "TOPIC PARTITION NEW-OFFSET", "refunds 0 120", "refunds 2 7"),
		"reset, on one line":           "\n" + padded("", reset...),
		"export":                       exported + "\n",
		"export of several groups":     "audit,refunds,0,99\npayouts,refunds,0,120\npayouts,refunds,2,7\n",
		"export, run for each topic":   "refunds,0,120\n$ kafka-consumer-groups.sh --reset-offsets --export --topic refunds:1,2\nrefunds,2,7\n",
		"our own export":               goldenExport(t),
	}
	for _, around := range [][2]string{
		{"", ""},
		{
			"ann@laptop:~$ kubectl run x --rm -it --image kafka -- kafka-consumer-groups.sh --bootstrap-server a:9092,b:9092 --describe\n" +
				"If you don't see a command prompt, try pressing enter.\n",
			"pod \"x\" deleted\nann@laptop:~$ ",
		},
		{"➜  payouts kafka-consumer-groups \\\n  --topic refunds:0,1,2,3 \\\n  --to-current\n", "➜  payouts git:(main) \n"},
		{"PS C:\\kafka> .\\kafka-consumer-groups.bat --describe\r\n", "PS C:\\kafka> exit\r\nConnection to 10.0.0.1 closed.\r\n"},
		{"Defaulted container \"kafka\" out of: kafka, init\n", "Session ended, resume using 'kubectl attach x'\n\nreal\t0m2.1s\nTue Mar 3 12:00:00 UTC 2026\n"},
	} {
		for name, form := range forms {
			if got := read(around[0] + form + around[1]); got != "refunds/0=120 refunds/2=7" {
				t.Errorf("%s, between %q: %s", name, around, got)
			}
		}
	}
	for _, text := range []string{state, members} {
		if got := read(text); !strings.Contains(got, "line 2: this table has no offsets") {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestADamagedRowIsNeverTakenForATrailer(t *testing.T) {
	const row = "payouts refunds 3 1 2 1 - - -\n"
	for text, want := range map[string]string{
		describe + "what is this\n" + row:                          "line 6: ",
		describe + "pod \"x\" deleted\npayouts refunds 3\n":        "line 7: ",
		describe + "payouts orders x 1 2 1 - - -\n":                "line 6: the partition",
		describe + "audit orders 0 1\n":                            "line 6: ",
		"refunds,0.0,120.0\n":                                      "line 1: the partition",
		exported + "refunds\n":                                     "line 3: ",
		exported + "orders,x,1\n":                                  "line 3: the partition",
		"TOPIC PARTITION NEW-OFFSET\nrefunds 0 1 200\n":            "line 2: ",
		"TOPIC PARTITION NEW-OFFSET refunds 0 120 refunds 1\n":     "line 1: ",
		"payouts refunds 0 120 150 7 - - -\n":                      "it is not a file of",
		"Error: Consumer group 'old' does not exist.\n" + exported: "line 1: the tool failed",
		describe + "Error: Executing consumer group command\n":     "line 6: the tool failed",
		goldenExport(t) + "{\n":                                    "line ",
	} {
		if got := read(text); !strings.HasPrefix(got, "2 f: "+want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
