import org.apache.camel.Exchange;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.kafka.KafkaConstants;
import org.apache.camel.component.kafka.consumer.KafkaManualCommit;
import org.apache.camel.main.Main;

/** Posts each record of a topic, at least once. Arguments: broker, group, topic, URL. */
public final class Forward extends RouteBuilder {
  private static final String COMMIT = "commit";
  private static final String BYTES = "org.apache.kafka.common.serialization.ByteArrayDeserializer";

  private final String source;
  private final String target;

  private Forward(String broker, String group, String topic, String url) {
    source = "kafka:" + topic + "?brokers=" + broker + "&groupId=" + group
        + "&autoOffsetReset=earliest&consumersCount=12&maxPollRecords=2000"
        + "&autoCommitEnable=false&allowManualCommit=true&breakOnFirstError=true"
        + "&keyDeserializer=" + BYTES + "&valueDeserializer=" + BYTES;
    target = url + "?httpMethod=POST&skipRequestHeaders=true&skipResponseHeaders=true"
        + "&copyHeaders=false&cookieManagementDisabled=true&contentCompressionDisabled=true";
  }

  @Override
  public void configure() {
    errorHandler(defaultErrorHandler().maximumRedeliveries(-1));
    from(source).streamCache(false).process(Forward::noteCommit).to(target).process(Forward::commit);
  }

  // The reply replaces the message's headers, so the handle moves to a property.
  private static void noteCommit(Exchange exchange) {
    var record = exchange.getMessage();
    if (record.getHeader(KafkaConstants.LAST_RECORD_BEFORE_COMMIT, false, Boolean.class)) {
      exchange.setProperty(COMMIT, record.getHeader(KafkaConstants.MANUAL_COMMIT));
    }
  }

  private static void commit(Exchange exchange) {
    if (exchange.getProperty(COMMIT) instanceof KafkaManualCommit offset) {
      offset.commit();
    }
  }

  public static void main(String[] args) throws Exception {
    Main main = new Main();
    main.configure().addRoutesBuilder(new Forward(args[0], args[1], args[2], args[3]));
    main.run();
  }
}
