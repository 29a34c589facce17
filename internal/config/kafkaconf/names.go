package kafkaconf

import "strings"

// integerNames are checked here, because librdkafka reads "30s" as 30 and
// "45,000" as 45.
var integerNames = strings.Fields(`
	api.version.request.timeout.ms auto.commit.interval.ms batch.num.messages batch.size broker.address.ttl
	compression.level connections.max.idle.ms consume.callback.max.messages coordinator.query.interval.ms
	delivery.timeout.ms fetch.error.backoff.ms fetch.max.bytes fetch.message.max.bytes fetch.min.bytes
	fetch.queue.backoff.ms fetch.wait.max.ms heartbeat.interval.ms internal.termination.signal log_level
	max.in.flight max.in.flight.requests.per.connection max.partition.fetch.bytes max.poll.interval.ms
	message.copy.max.bytes message.max.bytes message.send.max.retries message.timeout.ms metadata.max.age.ms
	metadata.recovery.rebootstrap.trigger.ms queue.buffering.backpressure.threshold queue.buffering.max.kbytes
	queue.buffering.max.messages queued.max.messages.kbytes queued.min.messages receive.message.max.bytes
	reconnect.backoff.max.ms reconnect.backoff.ms request.timeout.ms retries retry.backoff.max.ms retry.backoff.ms
	sasl.kerberos.min.time.before.relogin sasl.oauthbearer.assertion.claim.exp.seconds
	sasl.oauthbearer.assertion.claim.nbf.seconds session.timeout.ms socket.connection.setup.timeout.ms
	socket.max.fails socket.receive.buffer.bytes socket.send.buffer.bytes socket.timeout.ms statistics.interval.ms
	sticky.partitioning.linger.ms topic.metadata.propagation.max.ms topic.metadata.refresh.fast.interval.ms
	topic.metadata.refresh.interval.ms transaction.timeout.ms
`)

// otherNames complete the list that suggestions come from. Whether a name is
// valid is for librdkafka to say.
var otherNames = strings.Fields(`
	acks allow.auto.create.topics auto.offset.reset bootstrap.servers broker.address.family builtin.features
	check.crcs client.dns.lookup client.id client.rack compression.codec compression.type debug
	delivery.report.only.error enable.auto.commit enable.auto.offset.store enable.gapless.guarantee
	enable.idempotence enable.metrics.push enable.partition.eof enable.random.seed
	enable.sasl.oauthbearer.unsecure.jwt enable.ssl.certificate.verification group.id group.instance.id
	group.protocol group.protocol.type group.remote.assignor https.ca.location https.ca.pem isolation.level
	linger.ms log.connection.close log.queue log.thread.name metadata.broker.list metadata.recovery.strategy
	partition.assignment.strategy partitioner plugin.library.paths queue.buffering.max.ms sasl.kerberos.keytab
	sasl.kerberos.kinit.cmd sasl.kerberos.principal sasl.kerberos.service.name sasl.mechanism sasl.mechanisms
	sasl.oauthbearer.assertion.algorithm sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.iss
	sasl.oauthbearer.assertion.claim.jti.include sasl.oauthbearer.assertion.claim.sub
	sasl.oauthbearer.assertion.file sasl.oauthbearer.assertion.jwt.template.file
	sasl.oauthbearer.assertion.private.key.file sasl.oauthbearer.assertion.private.key.passphrase
	sasl.oauthbearer.assertion.private.key.pem sasl.oauthbearer.client.credentials.client.id
	sasl.oauthbearer.client.credentials.client.secret sasl.oauthbearer.client.id sasl.oauthbearer.client.secret
	sasl.oauthbearer.config sasl.oauthbearer.extensions sasl.oauthbearer.grant.type
	sasl.oauthbearer.metadata.authentication.type sasl.oauthbearer.method sasl.oauthbearer.scope
	sasl.oauthbearer.sub.claim.name sasl.oauthbearer.token.endpoint.url sasl.password sasl.username
	security.protocol socket.keepalive.enable socket.nagle.disable ssl.ca.certificate.stores ssl.ca.location
	ssl.ca.pem ssl.certificate.location ssl.certificate.pem ssl.cipher.suites ssl.crl.location ssl.curves.list
	ssl.endpoint.identification.algorithm ssl.engine.id ssl.engine.location ssl.key.location ssl.key.password ssl.key.pem
	ssl.keystore.location ssl.keystore.password ssl.providers ssl.sigalgs.list topic.blacklist
	topic.metadata.refresh.sparse transactional.id
`)
