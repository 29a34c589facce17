package connect

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// An explanation fits an error by its code, or by any of some words in its text.
// Many different faults share the code for a transport failure.
type explanation struct {
	codes      []kafka.ErrorCode
	words      []string
	cause, fix string
}

// explanations is ordered from the specific to the general.
var explanations = []explanation{
	{
		words: []string{"failed to acquire sasl oauthbearer token"},
		cause: "no token to log in to Kafka with could be obtained",
		fix:   "check the token file, the AWS credentials, or the OIDC endpoint, client id and secret",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrUnsupportedSaslMechanism},
		words: []string{"unsupported sasl mechanism"},
		cause: "Kafka refused the login mechanism",
		fix:   "set -X sasl.mechanism to one that the broker offers",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrIllegalSaslState},
		words: []string{"not valid in current sasl state"},
		cause: "Kafka refused the login because this listener takes none",
		fix:   "use the port of a SASL listener, or set -X security.protocol to plaintext or ssl",
	},
	{
		words: []string{"saslauthenticaterequest failed: local: timed out"},
		cause: "Kafka did not answer the login in time",
		fix:   "if that lasts, check the broker's load and the network",
	},
	{
		words: []string{"supported mechanisms: (n/a)"},
		cause: "the broker hung up before the login",
		fix:   "if that lasts, check that security.protocol matches the listener",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrAuthentication, kafka.ErrSaslAuthenticationFailed},
		words: []string{"sasl authentication error", "in state auth_req"},
		cause: "Kafka refused the login",
		fix:   "check the user name, the password or token, and sasl.mechanism",
	},
	{
		words: []string{"certificate verify failed"},
		cause: "the broker's TLS certificate is not trusted",
		fix:   "set -X ssl.ca.location to the CA that signed it, and reach the broker by a name that the certificate lists",
	},
	{
		words: []string{"alert certificate", "alert bad certificate", "alert unknown ca"},
		cause: "the broker refused the TLS client certificate, or got none",
		fix:   "set -X ssl.certificate.location and ssl.key.location to an unexpired pair that the broker trusts",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrSsl},
		words: []string{"ssl handshake failed", "in state ssl_handshake"},
		cause: "the TLS handshake with the broker failed",
		fix:   "check that the port is a TLS listener, and that security.protocol matches it",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrResolve},
		words: []string{"failed to resolve"},
		cause: "a broker's name cannot be resolved",
		fix:   "check --brokers, and that the brokers' advertised.listeners resolve from here",
	},
	{
		words: []string{"might require sasl"},
		cause: "the broker closed the connection at once, as it does when it wants a login",
		fix:   "set -X security.protocol to sasl_ssl or sasl_plaintext, with a mechanism and credentials",
	},
	{
		words: []string{"in state apiversion_query"},
		cause: "the broker did not answer the first request",
		fix:   "check that the port is Kafka's, that security.protocol matches its listener, and whether it wants a client certificate",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrAllBrokersDown, kafka.ErrTransport},
		cause: "Kafka is unreachable",
		fix:   "check --brokers, the network, and that the brokers are running",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrGroupAuthorizationFailed},
		cause: "this login is not authorized to use the group",
		fix:   "grant it the ACL Read on the group",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrTopicAuthorizationFailed},
		cause: "this login is not authorized to use the topic",
		fix:   "grant it the ACLs Read on a source topic, Read, Write and DescribeConfigs on the dead-letter topic, and also Create on the checkpoint topic",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrClusterAuthorizationFailed},
		cause: "this login is not authorized to write",
		fix:   "grant it the ACL Write on the checkpoint and dead-letter topics, and before Kafka 2.8 IdempotentWrite on the cluster",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrNotEnoughReplicas, kafka.ErrNotEnoughReplicasAfterAppend},
		cause: "the topic has fewer replicas in sync than its min.insync.replicas",
		fix:   "bring its brokers back, give it more replicas, or lower that setting",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrInvalidTimestamp},
		cause: "the topic refuses a record with this machine's time",
		fix:   "correct the clock, or raise the topic's message.timestamp.before.max.ms and after.max.ms, or before Kafka 3.6 its difference.max.ms",
	},
	{
		words: []string{"broker: message size too large"},
		cause: "a record is too large for the topic",
		fix:   "raise the topic's max.message.bytes",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrInvalidRecord},
		cause: "the broker's validation refuses the record",
		fix:   "switch off schema validation and other rules about records for this topic",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrInconsistentGroupProtocol},
		words: []string{"inconsistent group protocol"},
		cause: "the group's members share no assignor with this sidecar",
		fix:   "set -X partition.assignment.strategy to theirs, such as range or roundrobin",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrUnsupportedAssignor},
		words: []string{"assignor or its version range is not supported"},
		cause: "the broker does not have this assignor",
		fix:   "set -X group.remote.assignor to uniform or range, or leave it out",
	},
	{
		words: []string{"consumergroupheartbeatrequest", "consumergroupheartbeat fatal error: broker: api version", "consumergroupheartbeat fatal error: local: required feature"},
		cause: "the broker does not support group.protocol=consumer",
		fix:   "use Kafka 4.0 or later with that protocol enabled, or set -X group.protocol=classic",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrUnsupportedVersion, kafka.ErrUnsupportedFeature},
		cause: "the broker does not support a request that these settings need",
		fix:   "if group.protocol=consumer is set, use Kafka 4.0 or later or set -X group.protocol=classic",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrFencedInstanceID, kafka.ErrUnreleasedInstanceID},
		words: []string{"static consumer fenced", "instance id is still used"},
		cause: "another member of the group has the same group.instance.id",
		fix:   "give each sidecar its own, such as its StatefulSet pod's name",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrInvalidSessionTimeout},
		cause: "the broker refused the session time-out",
		fix:   "set -X session.timeout.ms between its group.min.session.timeout.ms and group.max.session.timeout.ms",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrUnknownTopicOrPart, kafka.ErrUnknownTopic, kafka.ErrUnknownPartition},
		cause: "the topic or partition does not exist",
		fix:   "create it, or check its name",
	},
	{
		codes: []kafka.ErrorCode{kafka.ErrTimedOut, kafka.ErrTimedOutQueue, kafka.ErrMsgTimedOut, kafka.ErrRequestTimedOut},
		cause: "Kafka did not answer in time",
		fix:   "check that the brokers are reachable and accept the login",
	},
}

// noise is what differs between two reports of one fault.
var noise = regexp.MustCompile(` \(after \d+ms in state \w+(, \d+ identical error\(s\) suppressed)?\)|\[thrd:[^ ]*\]: `)

// Explain turns a librdkafka error, also a wrapped one, into one plain sentence
// with the cause, librdkafka's own words and the fix. Other errors keep their text.
func Explain(err error) string {
	if err == nil {
		return ""
	}
	inner, ok := errors.AsType[kafka.Error](err)
	if !ok {
		return err.Error()
	}
	text := strings.ToLower(inner.Error())
	mentioned := func(words string) bool { return strings.Contains(text, words) }
	for _, e := range explanations {
		if slices.Contains(e.codes, inner.Code()) || slices.ContainsFunc(e.words, mentioned) {
			if strings.Contains(err.Error(), e.fix) {
				break // It has been explained on its way here.
			}
			detail := strings.Join(strings.Fields(noise.ReplaceAllString(inner.Error(), "")), " ")
			sentence := e.cause + " (" + detail + "); " + e.fix
			if before, after, found := strings.Cut(err.Error(), inner.Error()); found {
				return before + sentence + after
			}
			return sentence
		}
	}
	return err.Error()
}
