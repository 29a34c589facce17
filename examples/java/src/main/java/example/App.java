package example;

import com.google.gson.JsonParser;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import io.kafkasidecar.v1.AckRequest;
import io.kafkasidecar.v1.ConsumerServiceGrpc;
import io.kafkasidecar.v1.ConsumerServiceGrpc.ConsumerServiceBlockingStub;
import io.kafkasidecar.v1.NackRequest;
import io.kafkasidecar.v1.ReceiveRequest;
import io.kafkasidecar.v1.ReceiveResponse;
import io.kafkasidecar.v1.Record;
import java.util.Iterator;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** Takes orders from the sidecar's gRPC stream, with nothing but generated code. */
public final class App {
  /**
   * Asks for one record at a time. None then waits in the app, where a rebalance or an earlier
   * record's failure could take it back. So this app is right in every ordering.
   */
  private static final ReceiveRequest ONE_AT_A_TIME =
      ReceiveRequest.newBuilder().setMaxInFlight(1).build();

  /** Held from a record's start to its verdict. It is fair, so a stop is next in line. */
  private static final Lock WORKING = new ReentrantLock(true);

  private App() {}

  /** The app's own work. It must be safe to repeat for one record id. */
  private static void handle(Record record) throws InterruptedException {
    JsonParser.parseString(record.getValue().toStringUtf8()).getAsJsonObject();
    System.out.println("handling " + record.getId());
    Thread.sleep(100); // Stands for a call to a database.
  }

  /** Takes the sidecar's address from the variable KAFKA_SIDECAR_ADDRESS. */
  public static void main(String[] args) throws InterruptedException {
    String address = System.getenv().getOrDefault("KAFKA_SIDECAR_ADDRESS", "127.0.0.1:7070");
    // The stream must outlast the record in hand, or the sidecar gives that to another pod.
    Runtime.getRuntime().addShutdownHook(new Thread(WORKING::lock));
    while (true) {
      ManagedChannel channel =
          Grpc.newChannelBuilder(address, InsecureChannelCredentials.create()).build();
      try {
        receive(ConsumerServiceGrpc.newBlockingStub(channel));
      } catch (StatusRuntimeException error) {
        System.err.println("reconnecting: " + error.getMessage());
      } finally {
        channel.shutdownNow();
      }
      Thread.sleep(1000);
    }
  }

  private static void receive(ConsumerServiceBlockingStub client) throws InterruptedException {
    Iterator<ReceiveResponse> stream = client.receive(ONE_AT_A_TIME);
    while (stream.hasNext()) {
      for (Record record : stream.next().getBatch().getRecordsList()) {
        WORKING.lock();
        try {
          work(client, record);
        } finally {
          WORKING.unlock();
        }
      }
    }
  }

  private static void work(ConsumerServiceBlockingStub client, Record record)
      throws InterruptedException {
    String id = record.getAckId();
    try {
      handle(record);
    } catch (RuntimeException error) {
      client.nack(NackRequest.newBuilder().addAckIds(id).setReason(error.toString()).build());
      return;
    }
    client.ack(AckRequest.newBuilder().addAckIds(id).build());
  }
}
