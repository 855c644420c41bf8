import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapred.lib.aggregate.*;
import org.apache.hadoop.util.UTF8ByteArrayUtils;

/**
 * Runs a job in Hadoop's local runner for each folder given, which has a job.xml and an input.
 *
 * <p>The input formats, partitioners, comparators, aggregators, output format and codecs are
 * Hadoop's own. Streaming's jar is not among the client jars, so Cat stands in for `-mapper cat`.
 */
public class Recorded {
  public static class Cat extends MapReduceBase implements Mapper<Object, Text, Text, Text> {
    private JobConf job;

    public void configure(JobConf job) {
      this.job = job;
    }

    public void map(Object key, Text value, OutputCollector<Text, Text> out, Reporter reporter)
        throws IOException {
      boolean plain = job.getInputFormat().getClass() == TextInputFormat.class;
      Text line = new Text();
      if (!job.getBoolean("stream.map.input.ignoreKey", plain)) {
        line.set(key + job.get("stream.map.input.field.separator", "\t"));
      }
      line.append(value.getBytes(), 0, value.getLength());
      byte[] bytes = line.copyBytes();
      byte[] separator = job.get("stream.map.output.field.separator", "\t").getBytes();
      int end = 0, rest = 0;
      for (int n = job.getInt("stream.num.map.output.key.fields", 1); n > 0 && end >= 0; n--) {
        end = UTF8ByteArrayUtils.findBytes(bytes, rest, bytes.length, separator);
        rest = end + separator.length;
      }
      if (end < 0) {
        end = rest = bytes.length;
      }
      out.collect(
          new Text(Arrays.copyOf(bytes, end)),
          new Text(Arrays.copyOfRange(bytes, rest, bytes.length)));
    }
  }

  public static void main(String[] folders) throws IOException {
    for (String folder : folders) {
      JobConf job = new JobConf(new Path(folder, "job.xml"));
      job.set("hadoop.tmp.dir", folder + "/tmp");
      job.setInt("mapreduce.client.completion.pollinterval", 50);
      job.setInt("mapreduce.client.progressmonitor.pollinterval", 50);
      job.setInt("mapreduce.task.io.sort.mb", 4);
      job.setMapperClass(Cat.class);
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(Text.class);
      if (job.get("reducer", "").equals("aggregate")) {
        job.setCombinerClass(ValueAggregatorCombiner.class);
        job.setReducerClass(ValueAggregatorReducer.class);
      }
      FileInputFormat.setInputPaths(job, new Path(folder, "input"));
      FileOutputFormat.setOutputPath(job, new Path(folder, "output"));
      JobClient.runJob(job);
    }
  }
}
