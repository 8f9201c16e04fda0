import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import org.apache.avro.Schema;
import org.apache.avro.generic.*;
import org.apache.avro.io.*;

/** Reads lines of a schema, a tab and a datum in Avro's JSON, and prints each datum's bytes in base64. */
public class Encode {
  public static void main(String[] args) throws IOException {
    var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    boolean isBlocking = false;
    for (String line; (line = lines.readLine()) != null; isBlocking = !isBlocking) {
      String[] parts = line.split("\t");
      Schema schema = new Schema.Parser().parse(parts[0]);
      Object datum = new GenericDatumReader<>(schema).read(null, DecoderFactory.get().jsonDecoder(schema, parts[1]));
      var bytes = new ByteArrayOutputStream();
      // The blocking encoder gives arrays and maps a negative count and a size.
      var factory = EncoderFactory.get();
      Encoder encoder = isBlocking ? factory.blockingBinaryEncoder(bytes, null) : factory.binaryEncoder(bytes, null);
      new GenericDatumWriter<>(schema).write(datum, encoder);
      encoder.flush();
      System.out.println(Base64.getEncoder().encodeToString(bytes.toByteArray()));
    }
  }
}
