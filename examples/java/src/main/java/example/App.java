package example;

import com.google.gson.JsonParser;
import io.grpc.Context;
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
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Takes orders from the sidecar's gRPC stream. */
public final class App {
  /** Only the stream runs in this context, so the record in hand gets its verdict after a stop. */
  private static final Context.CancellableContext RUNNING = Context.ROOT.withCancellation();

  private App() {}

  /** The app's own work. It must be safe to repeat for one record id. */
  private static void handle(Record record) throws InterruptedException {
    JsonParser.parseString(record.getValue().toStringUtf8());
    System.out.println("handling " + record.getId());
    Thread.sleep(100); // Stands for a call to a database.
  }

  /** Takes the sidecar's address as an optional argument. */
  public static void main(String[] args) throws Exception {
    String address = args.length > 0 ? args[0] : "127.0.0.1:7070";
    CompletableFuture<Void> stopped = new CompletableFuture<>();
    Runnable stop =
        () -> {
          RUNNING.cancel(null);
          stopped.join();
        };
    Runtime.getRuntime().addShutdownHook(new Thread(stop));
    try {
      while (!RUNNING.isCancelled()) {
        receive(address);
      }
    } finally {
      stopped.complete(null);
    }
  }

  private static void receive(String address) throws Exception {
    ManagedChannel channel =
        Grpc.newChannelBuilder(address, InsecureChannelCredentials.create()).build();
    try {
      ConsumerServiceBlockingStub client = ConsumerServiceGrpc.newBlockingStub(channel);
      Iterator<ReceiveResponse> stream =
          RUNNING.call(() -> client.receive(ReceiveRequest.getDefaultInstance()));
      while (stream.hasNext()) {
        work(client, stream.next().getBatch().getRecordsList());
      }
    } catch (StatusRuntimeException error) {
      if (!RUNNING.isCancelled()) {
        System.err.println("reconnecting: " + error.getMessage());
        Thread.sleep(1000);
      }
    } finally {
      channel.shutdownNow();
    }
  }

  private static void work(ConsumerServiceBlockingStub client, List<Record> records)
      throws InterruptedException {
    for (Record record : records) {
      if (RUNNING.isCancelled()) {
        return;
      }
      String id = record.getAckId();
      try {
        handle(record);
      } catch (RuntimeException error) {
        client.nack(NackRequest.newBuilder().addAckIds(id).setReason(error.toString()).build());
        return; // The rest of the batch comes again, behind this record.
      }
      client.ack(AckRequest.newBuilder().addAckIds(id).build());
    }
  }
}
